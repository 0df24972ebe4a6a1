"""Jobs of the program `stored`, and the checkpoints that they leave."""

import ctypes
import json
import re
import shutil
from pathlib import Path

from real_jobs import BUILD, Job, one_error

STORED = BUILD / "tests" / "jobs" / "stored"
VERSION_1 = Path(__file__).parent / "checkpoint_v1"
SEALED = re.compile(r"view-(\d{6})-step-(\d{9})")


def name_at(view, step):
    return f"view-{view:06}-step-{step:09}"


def xxh3(data):
    function = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    function.restype = ctypes.c_uint64
    return f"{function(data, ctypes.c_size_t(len(data))):016x}"


def read_manifest(checkpoint):
    """Checks all files too, from nothing but what the documentation says."""
    text = (checkpoint / "manifest.json").read_bytes()
    manifest = json.loads(text)
    assert manifest["xxh3"] == xxh3(text[28:])
    assert {file.name for file in checkpoint.iterdir()} == {"manifest.json", *manifest["files"]}
    for name, digest in manifest["files"].items():
        data = (checkpoint / name).read_bytes()
        assert digest == {"bytes": len(data), "xxh3": xxh3(data)}, name
    return manifest


def rewrite_manifest(checkpoint, **changes):
    """With a checksum that fits."""
    manifest = json.loads((checkpoint / "manifest.json").read_bytes()) | changes
    del manifest["xxh3"]
    rest = json.dumps(manifest)[1:]
    (checkpoint / "manifest.json").write_text(f'{{"xxh3": "{xxh3(rest.encode())}",{rest}')


def flip(file, offset):
    data = bytearray(file.read_bytes())
    data[offset] ^= 2
    file.write_bytes(data)


def resuming(step):
    return f"standfast: resuming from the checkpoint before step {step}\n"


def first_step(outcome):
    (step,) = {report["value"] for report in outcome.reports("step")[:1]}
    return step


def steps_of(outcome, rank=0):
    return [report["value"] for report in outcome.reports("step") if report["rank"] == rank]


def refusal(outcome, ranks=4):
    """The text of the invalid argument that has ended the job on all ranks, before any step."""
    assert outcome.status == 1, outcome.stderr
    assert not outcome.reports("step")
    error = one_error(outcome, "outcome", range(ranks))
    assert error["kind"] == "invalid_argument"
    return error["text"]


class Shelf:
    """A checkpoint folder. Its name is the one that the program watches."""

    def __init__(self, parent, copy_of=None):
        self.path = parent / "ckpt"
        if copy_of:
            shutil.copytree(copy_of, self.path)

    def start(self, *arguments, every=2, keep=3, flags=(), program=(STORED,), **options):
        flags = ["--checkpoint-dir", self.path, "--checkpoint-every", every, *flags]
        flags += ["--checkpoint-keep", keep, "--spares", 0]
        return Job(*program, *arguments, flags=flags, **options)

    def run(self, *arguments, **options):
        with self.start(*arguments, **options) as job:
            return job.finish()

    def names(self):
        return sorted(entry.name for entry in self.path.glob("view-*"))

    def sealed(self):
        return [self.path / name for name in self.names() if SEALED.fullmatch(name)]

    def steps(self):
        """Of all checkpoints, which must be whole, with nothing half done beside them."""
        assert [checkpoint.name for checkpoint in self.sealed()] == self.names()
        return [read_manifest(checkpoint)["step"] for checkpoint in self.sealed()]

    def contents(self):
        files = (file for file in self.path.glob("view-*/*") if file.is_file())
        return {file.relative_to(self.path): file.read_bytes() for file in files}
