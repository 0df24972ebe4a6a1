"""Stored format 1, and checkpoints that are not for the job that finds them."""

import json
import math
import os
import struct

import pytest
from safetensors import deserialize, safe_open
from shelves import VERSION_1, Shelf, first_step, read_manifest, refusal, resuming, rewrite_manifest

STEP = 3  # Of the stored checkpoint.
TYPES = {"byte": "U8", "bool": "BOOL", "int8": "I8", "uint8": "U8", "int16": "I16"}
TYPES |= {"uint16": "U16", "int32": "I32", "uint32": "U32", "int64": "I64", "uint64": "U64"}
TYPES |= {"float16": "F16", "bfloat16": "BF16", "float32": "F32", "float64": "F64"}
TYPES |= {"complex64": "C64"}
DENSE = [("odd", "U8", [5]), ("layer.weight", "F32", [3, 4]), ('../up/"é"', "I16", [2])]
DENSE += [("scalar", "F64", []), ("empty", "I32", [0, 2])]
DENSE += [(name, dtype, [2, 3]) for name, dtype in TYPES.items()]
DENSE += [("complex128", "F64", [2, 3, 2])]
EXPERTS = [("layer.weight", "BF16", [2, 2, 2]), ("gate", "F32", [3])]
SETS = {
    "dense": [DENSE],
    "../experts": [EXPERTS, EXPERTS],
    "sharded": [[("rows", "I64", [rank + 1])] for rank in range(4)],
    "bare": [[]],
}


def width_of(dtype):
    return 1 if dtype == "BOOL" else int(dtype.lstrip("BCFIU")) // 8


def expected(index, shard, arrays):
    """What the program holds at STEP."""
    tensors = {}
    for place, (name, dtype, shape) in enumerate(arrays):
        first = 11 * place + 37 * shard + 101 * (index + 1) + 3 * STEP
        size = math.prod(shape) * width_of(dtype)
        data = bytes((first + 7 * i) % (2 if dtype == "BOOL" else 256) for i in range(size))
        tensors[name] = {"dtype": dtype, "shape": shape, "data": data}
    return tensors


@pytest.fixture
def stored(tmp_path):
    return Shelf(tmp_path, copy_of=VERSION_1)


@pytest.fixture(params=["stored", "fresh"])
def checkpoint(request, tmp_path):
    shelf = Shelf(tmp_path, copy_of=VERSION_1 if request.param == "stored" else None)
    if request.param == "fresh":
        shelf.run(f"steps={STEP}").succeeded()
    return shelf.sealed()[-1]


def test_a_checkpoint_of_version_1_loads(stored):
    """The program compares every byte of its state, and its descriptions, before each step."""
    outcome = stored.run("steps=4").succeeded()
    assert outcome.stderr == resuming(STEP)
    assert outcome.by_rank("step") == dict.fromkeys(range(4), STEP)
    assert outcome.by_rank("position") == dict.fromkeys(range(4), 4 * STEP)
    assert outcome.by_rank("taken") == dict.fromkeys(range(4), 4)


def test_every_value_opens_with_safetensors_alone(checkpoint):
    manifest = read_manifest(checkpoint)
    assert (manifest.pop("stride", 4), manifest.pop("interludes_done", 0)) == (4, 0)  # Optional.
    assert {key: manifest[key] for key in manifest.keys() - {"xxh3", "files", "sets"}} == {
        "format": "standfast checkpoint",
        "version": 1,
        "view": 1,
        "step": STEP,
        "position": 4 * STEP,
        "size": 4,
        "members": [0, 1, 2, 3],
        "verified": True,
        "stopping": False,
    }
    assert [entry["name"] for entry in manifest["sets"]] == list(SETS)
    for index, shards in enumerate(SETS.values()):
        for shard, arrays in enumerate(shards):
            stem = f"set-{index}-shard-{shard}-rank-*"
            files = checkpoint.glob(f"{stem}.safetensors")
            tensors = [pair for file in files for pair in deserialize(file.read_bytes())]
            assert len(tensors) == len(arrays)
            assert dict(tensors) == expected(index, shard, arrays)
            descriptions = {file.read_bytes() for file in checkpoint.glob(f"{stem}.description")}
            assert descriptions == {struct.pack("<ii", shard, STEP)}
    for rank in range(4):
        assert (checkpoint / f"rank-{rank}.own").read_bytes() == struct.pack("<ii", rank, STEP)


def test_arrays_are_aligned_and_map_as_numpy(checkpoint):
    for file in checkpoint.glob("set-0-*.safetensors"):
        data = file.read_bytes()
        (length,) = struct.unpack_from("<Q", data)
        header = json.loads(data[8 : 8 + length])
        assert header.pop("__metadata__") == {"set": "dense", "shard": "0"}
        with safe_open(file, framework="numpy") as opened:
            for name, entry in header.items():
                assert (8 + length + entry["data_offsets"][0]) % width_of(entry["dtype"]) == 0
                if entry["dtype"] != "BF16":  # NumPy has none.
                    assert list(opened.get_tensor(name).shape) == entry["shape"]


@pytest.mark.parametrize(
    ("arguments", "ranks", "says"),
    [
        (["rows=5"], 4, '"layer.weight" is float32[3, 4] (48 bytes) there, and float32[5, 4]'),
        (["rename=gate", "to=router"], 4, 'it has an array "gate", and this rank has none'),
        (["rename=bare", "to=other"], 4, 'it has the set "bare", and this job has none such'),
        (["shift=1"], 4, 'rank 2 held shard 0 of the set "../experts"'),
        ([], 2, "it was written by a job of 4 ranks, and this one has 2"),
    ],
)
def test_one_that_does_not_fit_is_refused_by_name(stored, arguments, ranks, says):
    before = stored.contents()
    text = refusal(stored.run(*arguments, ranks=ranks), ranks)
    assert f"cannot load the checkpoint {stored.sealed()[0]}: " in text
    assert says in text
    assert stored.contents() == before


def test_a_set_that_it_lacks_is_refused(tmp_path):
    shelf = Shelf(tmp_path)
    shelf.run("plain=1", "steps=1").succeeded()
    assert 'it lacks the set "../experts"' in refusal(shelf.run())


def test_a_manifest_past_the_limit_is_not_read(stored):
    os.truncate(stored.sealed()[0] / "manifest.json", (1 << 30) + 1)
    assert "is damaged: manifest.json is too large" in stored.run().stderr


def test_a_later_version_is_neither_skipped_nor_deleted(tmp_path):
    shelf = Shelf(tmp_path)
    shelf.run("steps=4").succeeded()
    oldest, _, newest = shelf.sealed()
    rewrite_manifest(newest, version=2, sets="of another shape")
    before = shelf.contents()
    assert f"{newest}: it has format version 2" in refusal(shelf.run())
    assert shelf.contents() == before

    newest.rename(tmp_path / "elsewhere")
    rewrite_manifest(oldest, version=2)
    assert first_step(shelf.run("steps=8", keep=1).succeeded()) == 2
    assert shelf.steps() == [0, 8]


@pytest.mark.parametrize(
    ("name", "says"),
    [("__metadata__", "allows no array the name __metadata__"), ("\udcff", "is not UTF-8")],
)
def test_a_name_that_safetensors_cannot_hold_is_a_warning(tmp_path, name, says):
    shelf = Shelf(tmp_path)
    assert says in shelf.run("steps=1", "rename=odd", f"to={name}").succeeded().stderr
    assert shelf.names() == []
