"""`standfast report`: its page and its trace, from real jobs and from files as people have them."""

import itertools
import json
import os
import subprocess

import pytest
from clusters import Cluster
from markup import GARBLED, MENDED, stayed_text
from real_jobs import COMMAND, DEADLINE, PROTECTED, run
from steering import PACED, STEPS

START = 1_800_000_000


def event(time, kind, /, **fields):
    return {"time": START + time, "event": kind, **fields}


def opening(ranks, held=None, host="a", job="j1"):
    started = [event(0, "started", rank=rank, pid=100 + rank) for rank in held or range(ranks)]
    return [event(0, "job", name="made up", id=job, ranks=ranks, host=host, agent=1), *started]


def repair(time, rank, view, cause="was killed by SIGKILL"):
    return [
        event(time, "fault", rank=rank, pid=view, cause=cause, operations=[]),
        event(time + 0.001, "strategy", strategy="replace", by="policy"),
        event(time + 0.002, "decision", view=view, group=1, cut=5, ranks=[rank], error=cause),
        event(time + 0.010, "replaced", rank=rank, pid=1000 + view, warm=True),
        event(time + 0.030, "repair", view=view, origin="memory", step=view, targets=[rank]),
        event(time + 0.100, "recovered", step=view, seconds=0.1, planned=False),
    ]


def text_of(events):
    return os.fsencode("".join(json.dumps(each, ensure_ascii=False) + "\n" for each in events))


class Desk:
    """A folder in which reports are made."""

    def __init__(self, folder):
        self.folder, self.url = folder, (folder / "report.html").as_uri()

    def report(self, *contents, flags=(), status=0):
        """Each of `contents` is a file's events or its bytes. Returns what the command says."""
        names = [f"host{at}.jsonl" for at in range(len(contents))]
        for name, each in zip(names, contents, strict=True):
            (self.folder / name).write_bytes(each if isinstance(each, bytes) else text_of(each))
        words = [COMMAND, "report", *names, *flags]
        done = subprocess.run(
            words, cwd=self.folder, capture_output=True, text=True, timeout=DEADLINE, check=False
        )
        assert done.returncode == status, done.stderr
        return done.stderr

    def trace(self, kind):
        """Its entries of one kind. A viewer drops slices of a track that do not nest."""
        entries = json.loads((self.folder / "report.trace.json").read_text())["traceEvents"]
        slices = sorted((e["tid"], e["ts"], -e["dur"]) for e in entries if e["ph"] == "X")
        for _, track in itertools.groupby(slices, key=lambda each: each[0]):
            ends = []
            for _, start, minus_length in track:
                ends = [end for end in ends if end > start]
                assert 0 <= start <= start - minus_length <= min(ends, default=float("inf"))
                ends.append(start - minus_length)
        return [entry for entry in entries if entry["ph"] == kind]

    def names(self, kind):
        return [entry["name"] for entry in self.trace(kind)]


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


def test_the_report_of_a_real_job(desk, browser):
    faults = ["kill:rank=2,step=2", "kill:rank=0,step=5,at=collective"]
    outcome = run(PROTECTED, "plain", inject=faults).succeeded()
    desk.report(outcome.all_events)
    browser.open(desk.url)
    assert {"Ranks": "4", "Faults": "2", "Repairs": "2"}.items() <= browser.tiles().items()
    assert browser.each("#outcome") == ["finished"]
    causes = [row[1] for row in browser.rows("incidents")]
    assert causes == ["rank 2 was killed by SIGKILL", "rank 0 was killed by SIGKILL"]
    counts = {"holder": 6, "fault": 2, "agreed": 2, "replaced": 2, "repaired": 2, "commit": 2}
    assert {style: len(browser.each(f"#timeline .{style}")) for style in counts} == counts
    assert len(browser.rows("events")) == len(outcome.all_events) == len(desk.trace("i"))
    assert [url for url in browser.requests if not url.startswith("data:")] == [desk.url]
    assert browser.errors == []
    assert {"repair of rank 2", "until agreed", "until first commit"} <= set(desk.names("X"))


def test_the_files_of_real_hosts_are_merged(desk, browser):
    with Cluster(PROTECTED, *PACED, hosts=(2, 1, 1), standbys=1) as cluster:
        cluster.assembled()
        cluster.advance(2)
        cluster.kill(cluster.hosts[1])
        cluster.release(STEPS)
        cluster.finish().succeeded()
        desk.report(*(host.so_far().all_events for host in cluster.hosts))
    browser.open(desk.url)
    expected = {"Ranks": "4", "Hosts": "4", "Faults": "1", "Repairs": "1"}
    assert expected.items() <= browser.tiles().items()
    assert browser.each("#outcome") == ["finished"]
    assert len(browser.each("#timeline .holder")) == 5
    assert desk.names("i").count("recovered") == 1


def test_phases_are_measured_on_one_clock(desk):
    first, second = repair(10, 1, view=2), repair(20, 0, view=3)
    one = [*opening(2, [0]), *(e for e in first if e["event"] != "replaced"), *second]
    other = [*opening(2, [1], "b"), *first, *(e for e in second if e["event"] != "replaced")]
    ahead = [{**each, "time": each["time"] + 50} for each in other]
    assert "host1.jsonl was 50.000 s ahead" in desk.report(one, ahead)
    assert desk.names("i").count("strategy") == 2
    slices = [(each["name"], round(each["dur"] / 1000)) for each in desk.trace("X")]
    phases = [("agreed", 2), ("replaced", 8), ("repaired", 20), ("first commit", 70)]
    assert slices[:5] == [("repair of rank 1", 100), *((f"until {n}", ms) for n, ms in phases)]


def test_planned_nested_and_unrepaired_stops_are_told_apart(desk, browser):
    planned = [*repair(5, 0, view=2)[3:5], event(5.1, "recovered", step=2, seconds=1, planned=True)]
    nested = [*repair(10, 1, view=3)[:-1], *repair(10.05, 2, view=4)]
    unanswered = [repair(time, rank, view=time)[0] for time, rank in ((20, 0), (30, 1))]
    desk.report([*opening(3), *planned, *nested, *unanswered, event(31, "exit", status=1)])
    browser.open(desk.url)
    assert [(row[0], row[3], row[4]) for row in browser.rows("incidents")] == [
        ("4.100 s", "2", "1.00 s"),
        ("10.000 s", "4", "150 ms"),
        ("20.000 s", "not repaired", "0.0 ms"),
        ("30.000 s", "not repaired", "0.0 ms"),
    ]
    assert browser.tiles()["Repairs"] == "1"
    assert browser.each("#outcome") == ["failed with status 1"]
    assert desk.names("X")[0] == "planned stop of rank 0"


def test_many_ranks_and_faults_stay_usable(desk, browser):
    faults = [repair(60 * view, view * 37 % 100, view) for view in range(1, 401)]
    desk.report([*opening(512), *itertools.chain(*faults)])
    browser.open(desk.url, "dark")
    assert browser.each("#outcome") == ["no end recorded"]
    assert browser.each("body", "getComputedStyle(it).backgroundColor") == ["rgb(17, 21, 28)"]
    assert len(browser.each("#timeline .holder")) == 912
    assert browser.each("#timeline", "it.clientHeight")[0] < 600
    browser.each("#struck", "it.click()")
    assert len(browser.each("#timeline .holder")) == 500

    browser.each("#incidents tr:nth-child(300)", "it.click()")
    assert len(browser.each("#timeline .fault")) == 1
    assert browser.each("#timeline .commit", "it.getBBox().width")[0] > 300
    browser.each("#whole", "it.click()")
    (top,) = browser.each("#timeline", "it.getBoundingClientRect().top")
    for kind, x in (("mousePressed", 300), ("mouseReleased", 400)):
        browser.call("Input.dispatchMouseEvent", type=kind, x=x, y=top + 99, button="left")
    browser.until(lambda: 30 < len(browser.each("#timeline .fault")) < 60)

    browser.each("#more", "it.click()")
    assert browser.each("#count") == ["400 of 2913"]
    browser.each("#filter", "(it.value = 'Recovered step 400', it.oninput())")
    assert len(browser.rows("events")) == 1
    assert browser.errors == []


def test_text_stays_text(desk, browser):
    text, mended = GARBLED + "\n\u2028\0more", MENDED + "\n\u2028\0more"
    events = [*opening(1, host=text, job=text), *repair(1, 0, view=2, cause=text)]
    events[0]["name"] = text
    unknown = [event(2, text, **{text: text}), event(3, "constructor", rank="x", deep={"a": [1]})]
    desk.report([*events, *unknown, event(4, "exit", status=1, reason=text)])
    browser.open(desk.url)
    assert browser.each("h1, #notes li") == [mended, mended]
    assert browser.rows("incidents")[0][1] == f"rank 0 {mended}"
    assert browser.rows("events")[-3][1:] == [mended, mended, f"{mended}{mended} "]
    assert browser.rows("events")[-2][2:] == ["constructor", 'rankx deep{"a":[1]} ']
    assert stayed_text(browser)
    assert desk.trace("i")[-3]["args"] == {"told_by": mended, mended: mended}


def test_a_file_may_be_unfinished_or_have_been_through_an_editor(desk):
    text = text_of([*opening(2), event(1, "warning", text="é")])
    assert "unfinished" not in desk.report(b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n\r\n"))
    assert "unfinished" not in desk.report(text.rstrip())
    assert len(desk.trace("i")) == 4
    assert "host0.jsonl ends in an unfinished line" in desk.report(text[:-4])
    assert len(desk.trace("i")) == 3


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        (b'{"time": 1, "ev\n', "not a JSON object"),
        (b"step 20  loss 3.1", "not a JSON object"),
        (b"[1]\n", "not a JSON object"),
        (b'{"time": 1}\n', "no event"),
        (b'{"time": "noon", "event": "x"}\n', '"time"'),
        (b'{"time": 1e300, "event": "x"}\n', '"time"'),
        (text_of([event(1, "started", rank=512, pid=1)]), '"rank" to be a rank below 512'),
        (text_of([event(1, "decision", ranks=[-1])]), '"ranks" to be a list of ranks'),
        (text_of([event(1, "fault", rank=0, pid=1)]), '"cause" to be text'),
        (text_of(opening(1)), "a second file begins here"),
        pytest.param(b'{"a":' * 100_000 + b"\n", "at most", id="deep"),
    ],
)
def test_a_bad_line_is_named(desk, line, complaint):
    said = desk.report(text_of(opening(1)) + line, status=2)
    assert said.startswith("standfast: host0.jsonl:3: ")
    assert complaint in said
    assert os.listdir(desk.folder) == ["host0.jsonl"]


def test_bad_files_are_named(desk):
    assert "has no events" in desk.report(b"", status=2)
    assert "UTF-16" in desk.report("{}".encode("utf-16"), status=2)
    assert "cannot read 'missing'" in desk.report(flags=["missing"], status=2)
    assert "cannot read '.'" in desk.report(flags=["."], status=2)
    assert "another job" in desk.report(opening(1), opening(1, job="j2"), status=2)
    assert "the same host" in desk.report(opening(1), opening(1), status=2)
    assert "cannot write 'no/page'" in desk.report(opening(1), flags=["-o", "no/page"], status=2)


def test_no_input_is_overwritten(desk):
    (desk.folder / "link.trace.json").symlink_to("host0.jsonl")
    for flags in (["-o", "./host0.jsonl"], ["--trace", "host0.jsonl"], ["-o", "link.html"]):
        assert "is an input" in desk.report(opening(1), flags=flags, status=2)
        assert (desk.folder / "host0.jsonl").read_bytes() == text_of(opening(1))
    assert "both" in desk.report(opening(1), flags=["-o", "x", "--trace", "./x"], status=2)
