import pytest

pytest.importorskip("kaldifst")
pytest.importorskip("kaldi_decoder")
