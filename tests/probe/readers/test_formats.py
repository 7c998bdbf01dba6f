import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import safetensors.torch
import torch

from coalition_probe.readers.formats import ArrayFile

VALUES = np.arange(24).reshape(8, 3) % 8


class TouchesOnLoad:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def contents(path):
    file = ArrayFile(path)
    return {name: file.load(name) for name in file.names}


@pytest.mark.parametrize("dtype", ["f2", "f4", ">f8", "g", "i1", ">i4", "u1", "u8"])
@pytest.mark.parametrize("order", "CF")
def test_numpy_types_come_back_in_native_form(tmp_path, dtype, order):
    np.save(tmp_path / "a.npy", VALUES.astype(dtype, order=order))
    array = contents(tmp_path / "a.npy")["a"]
    np.testing.assert_array_equal(array, VALUES)
    assert array.dtype.isnative
    assert array.dtype.itemsize <= 8


@pytest.mark.parametrize("dtype", ["bfloat16", "float8_e4m3fn", "float16", "float64", "uint8"])
@pytest.mark.parametrize(
    ("name", "save"), [("a.pt", torch.save), ("a.safetensors", safetensors.torch.save_file)]
)
def test_torch_types_keep_their_values(tmp_path, dtype, name, save):
    save({"x": torch.tensor(VALUES).to(getattr(torch, dtype))}, tmp_path / name)
    np.testing.assert_array_equal(contents(tmp_path / name)["x"], VALUES)


def test_torch_files_may_nest_and_hold_lists_of_steps(tmp_path):
    steps = list(torch.tensor(VALUES, dtype=torch.float32, requires_grad=True))
    torch.save({"hidden": {0: steps}}, tmp_path / "a.PT")
    np.testing.assert_array_equal(contents(tmp_path / "a.PT")["hidden/0"], VALUES)


def test_a_folder_gives_only_its_visible_npy_files(tmp_path):
    np.save(tmp_path / "a.npy", VALUES)
    (tmp_path / "._a.npy").write_bytes(b"resource fork")
    (tmp_path / "notes.txt").write_text("notes")
    assert list(contents(tmp_path)) == ["a"]


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.pt", "raw.pt", "raw.npy", "raw.npz"])
def test_pickled_code_never_runs(tmp_path, name):
    witness, path = tmp_path / "ran", tmp_path / name
    payload = TouchesOnLoad(witness)
    if name.startswith("raw"):
        path.write_bytes(pickle.dumps(payload, protocol=2))
    elif name == "a.pt":
        torch.save({"x": payload}, path)
    else:
        (np.save if name == "a.npy" else np.savez)(path, np.array([payload]))
    with pytest.raises(ValueError, match=r"could run code|not what its name says"):
        contents(path)
    assert not witness.exists()
    pickle.loads(pickle.dumps(payload))
    assert witness.exists()


def test_a_tensor_that_expands_past_memory_is_refused(tmp_path):
    torch.save(torch.zeros(1, dtype=torch.bfloat16).expand(10**6, 10**4, 10**3), tmp_path / "a.pt")
    with pytest.raises(ValueError, match="GiB of memory"):
        contents(tmp_path / "a.pt")


def test_a_file_that_was_appended_to_is_not_read_in_part(tmp_path):
    with (tmp_path / "a.npy").open("wb") as file:
        np.save(file, VALUES)
        np.save(file, VALUES)
    with pytest.raises(ValueError, match="appended to"):
        contents(tmp_path / "a.npy")


@pytest.mark.parametrize(("offset", "byte"), [(46, ord("y")), (32, 200)], ids=["name", "length"])
def test_a_damaged_list_of_contents_loses_no_array(tmp_path, offset, byte):
    np.savez(tmp_path / "a.npz", x=VALUES, y=VALUES)
    content = bytearray((tmp_path / "a.npz").read_bytes())
    content[content.index(b"PK\x01\x02") + offset] = byte
    (tmp_path / "a.npz").write_bytes(content)
    with pytest.raises(ValueError, match="list of contents"):
        contents(tmp_path / "a.npz")


def test_a_header_that_understates_its_array_is_noticed(tmp_path):
    np.save(tmp_path / "x.npy", VALUES)
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.writestr("x.npy", (tmp_path / "x.npy").read_bytes().replace(b"(8, 3)", b"(6, 3)"))
    with pytest.raises(ValueError, match="more bytes than its shape needs"):
        contents(tmp_path / "a.npz")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", b"1,2", "is not a recording"),
        ("a.npz", b"", "is empty"),
        ("a.npy", b"version https://git-lfs.github.com/spec/v1", "not what its name says"),
        ("a.safetensors", safetensors.numpy.save({"x": VALUES})[:-4], "truncated"),
        ("a.safetensors", safetensors.numpy.save({}), "holds no arrays"),
    ],
    ids=["suffix", "empty", "pointer", "truncated", "no arrays"],
)
def test_a_wrong_file_is_named_with_the_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=f"{name} .*{cause}"):
        contents(tmp_path / name)
