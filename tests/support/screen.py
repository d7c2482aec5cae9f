"""What the terminal's summary of a built-in suite must keep to."""

import io
import re
from contextlib import redirect_stdout

from redrange.cli.summary import print_run

# The last is a metric's own name, at the start of a row.
JARGON = re.compile(r"(?<!--)\b(units?|controls?|not assessable|set aside)\b|^[a-z]+_", re.I | re.M)


def assert_fits_a_screen(run):
    with redirect_stdout(io.StringIO()) as output:
        print_run(run, as_json=False)
    print(text := output.getvalue())
    assert len(text.splitlines()) <= 30
    assert max(map(len, text.splitlines())) <= 100
    assert not JARGON.findall(text)
    return text
