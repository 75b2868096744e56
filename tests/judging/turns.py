from cutoff_tests.core.prompts import Closing
from cutoff_tests.core.records import Turn


def said(reply, closing=None, cut_off=False, closing_cut_off=False):
    if closing is not None:
        reply, closing = f"{reply}\n{closing}", Closing("", closing, closing_cut_off)
    return Turn((), reply, closing=closing, truncated="reply" if cut_off else None)
