import numpy as np
import pytest
from PIL import Image

from coverslip import InputError
from coverslip.nuclei.label_images import read_label_image


@pytest.mark.parametrize("name", ["Gewebe ü 病理.png", "Gewebe ü 病理.tif"])
def test_a_label_image_is_read_without_giving_opencv_its_path(tmp_path, monkeypatch, name):
    """On Windows, `cv2.imread` gives nothing for such a name."""
    monkeypatch.setattr("cv2.imread", lambda *_: None)
    Image.fromarray(np.array([[0, 700], [300, 0]], np.uint16)).save(tmp_path / name)
    assert read_label_image(tmp_path / name).tolist() == [[0, 2], [1, 0]]


def test_an_empty_file_is_no_label_image(tmp_path):
    (tmp_path / "a.png").touch()
    with pytest.raises(InputError, match="cannot be read as a label image"):
        read_label_image(tmp_path / "a.png")
