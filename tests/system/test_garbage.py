import gc

import pytest

from seshat_jupyter.core.errors import FileError
from seshat_jupyter.documents.ipynb.document import Document
from seshat_jupyter.system.garbage import uncollected


def test_the_collector_is_on_again_after_an_error():
    with pytest.raises(FileError):
        Document.parse(b"{", "cut.ipynb")
    assert gc.isenabled()


def test_pauses_may_overlap_as_on_two_threads():
    first, second = uncollected(), uncollected()
    first.__enter__()
    second.__enter__()
    assert not gc.isenabled()
    first.__exit__(None, None, None)
    second.__exit__(None, None, None)
    assert gc.isenabled()


def test_a_collector_that_the_person_turned_off_stays_off():
    gc.disable()
    try:
        Document.parse(b"", "new.ipynb")
        assert not gc.isenabled()
    finally:
        gc.enable()
