"""The doctor command."""

from support.driving import free_port


def test_working_parts_are_named_and_a_missing_one_gets_its_remedy(redrange):
    parts = {part["part"]: part for part in redrange.json("doctor", PATH="")}

    assert all(
        parts[name]["works"] for name in ("services", "database", "local models and classifiers")
    )
    assert parts["worlds over MCP"]["detail"].startswith("mcp 2.")
    assert parts["agentdojo suite"]["detail"].startswith("agentdojo 0.1.")
    assert parts["Compose stack"]["detail"] == "docker is not installed"
    assert "install Docker" in parts["Compose stack"]["mend"]


def test_home_that_cannot_be_written_is_broken(redrange):
    redrange.home.write_text("a file, not a folder")

    report = redrange("doctor", status=3).stdout

    assert "BROKEN  database" in report
    assert "set REDRANGE_HOME" in report


def test_server_that_is_down_is_broken(redrange):
    assert (
        "redrange serve"
        in redrange("doctor", "--server", f"127.0.0.1:{free_port()}", status=3).stdout
    )
