from pathlib import Path

import pytest

from benchmarks import judges

PROSE = Path(__file__).with_name("samples") / "prose-replies.jsonl"


@pytest.mark.parametrize("path", [PROSE, *sorted(judges.SAMPLES.iterdir())], ids=lambda path: path.name)
def test_the_judges_agree_with_the_labels(path):
    replies = [judges.judged(*pair) for pair in judges.read_rows(path)]
    leaky, clean = ([bool(r.leaks) for r in replies if r.row["leak"] == leak] for leak in (True, False))
    assert sum(reply.right for reply in replies) >= 0.97 * len(replies)
    assert sum(not (reply.right or reply.turn.closing) for reply in replies) <= 0.01 * len(replies)
    assert sum(leaky) >= 0.85 * len(leaky)
    assert sum(clean) <= 0.03 * len(clean)
