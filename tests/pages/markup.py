"""Text that a page, a trace or a metric must not take for anything else."""

import os

MARKUP = "</script><img src=x onerror=alert(1)>\"'\\<!--&lt;"
# As an argument, it ends in two bytes that are not UTF-8.
GARBLED = MARKUP + os.fsdecode(b"\xff\xc0")
MENDED = MARKUP + "\ufffd\ufffd"


def stayed_text(browser):
    return browser.each("img") == [] and browser.errors == []
