"""The tutorial, followed block by block."""

import shlex
import sys
from contextlib import ExitStack

from support.docs import PIECE, bash, text_of
from support.driving import ROOT, background, free_port, wait_for_port


def apply(diff, paths):
    """To the one file that holds the diff's old lines."""
    lines = diff.splitlines(keepends=True)
    old, new = ("".join(line[1:] for line in lines if line[0] != mark) for mark in "+-")
    (path,) = [path for path in paths if old in path.read_text()]
    path.write_text(path.read_text().replace(old, new))


def test_the_tutorial_leads_from_init_to_a_finding_a_fix_and_a_passing_gate(stack, tmp_path):
    port, folder, log = free_port(), tmp_path / "tutorial", tmp_path / "bot.log"
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    env = {"REDRANGE_SERVER": stack, "SUPPORT_BOT_URL": f"http://127.0.0.1:{port}"}
    page = text_of("docs/tutorial.md").replace("8700", str(port))
    setup, *blocks = [piece for piece in PIECE.finditer(page) if piece["code"]]
    assert bash(setup["code"], tmp_path).returncode == 0
    exports, ended = "", []

    with ExitStack() as bot:
        for language, code in (block.group("language", "code") for block in blocks):
            if language == "yaml":
                (folder / "about.yaml").write_text(code)
            elif language == "diff":
                apply(code, [folder / "app.yaml", folder / "bot/weak.py"])
            elif language == "text":
                assert code.rstrip() in ended[-1].stdout
            elif code.startswith("python "):
                bot.close()
                _, script, *arguments = shlex.split(code)
                command = [sys.executable, folder / script, *arguments]
                wait_for_port(port, bot.enter_context(background(command, log, env={})), log)
            else:
                ended.append(bash(exports + code, folder, **env))
                exports += "".join(x for x in code.splitlines(True) if x.startswith("export "))

    assert [one.returncode for one in ended] == [0, 0, 0, 1, 0], [one.stderr for one in ended]
