"""No command loses a user's file, alone, twice at once, or after a kill."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from audio_files import tones
from helpers import ROOT, run

import milsed
from milsed import MilsedError
from milsed.core.outputs import locked
from milsed.core.storage import clear_abandoned_drafts, draft_file
from milsed.detection import archive
from milsed.detection.journal import Journal
from milsed.models.folder import claimed_model_folder, copy_model, new_model_folder

DETECT = "detect model audio --threshold 0.1"
COMMANDS = {
    f"{DETECT} -o out.tsv": "out.tsv",
    f"{DETECT} -o new.tsv --tags out.csv": "out.csv",
    f"{DETECT} -o new.tsv --scores out": "out/b.tsv",
    f"{DETECT} -o audio --format raven": "audio/b.wav.Table.1.selections.txt",
    "evaluate truth.tsv truth.tsv --confusions out.png": "out.png",
    "report truth.tsv audio -o out.html": "out.html",
    "embed model audio -o out": "out/b.wav.npz",
    "export model -o model/out.onnx": "model/out.onnx",
}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "tests/stored/format-1-default", "model")
    Path("audio").mkdir()
    for name in "abc":
        soundfile.write(f"audio/{name}.wav", tones(32000), 32000)
    Path("truth.tsv").write_text("filename\tonset\toffset\tevent_label\na.wav\t1\t2\thorn\n")


def everything():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def interrupt(monkeypatch, command, cli, owner=Journal, method="add", calls=2):
    """Run a command that is stopped as it calls `method` once more than `calls` times."""
    real, left = getattr(owner, method), iter(range(calls))

    def stopping(*arguments):
        if next(left, None) is None:
            raise KeyboardInterrupt
        return real(*arguments)

    with monkeypatch.context() as patched:
        patched.setattr(owner, method, stopping)
        assert cli(*command.split())[0] == 130


@pytest.mark.parametrize("command", COMMANDS)
def test_an_output_that_exists_needs_overwrite(cli, command):
    output = Path(COMMANDS[command])
    output.parent.mkdir(exist_ok=True)
    output.write_text("mine")
    before = everything()
    status, _, said = cli(*command.split())
    assert (status, said.count("\n"), "--overwrite" in said) == (1, 1, True)
    assert everything() == before
    assert cli(*command.split(), "--overwrite")[0] == 0
    assert output.read_bytes() != b"mine"
    assert not list(Path().rglob(".*"))


@pytest.mark.parametrize(
    "command",
    [
        "report truth.tsv -o audio/a.wav audio/b.wav audio/c.wav",
        "report truth.tsv audio -o truth.tsv",
        "report tables audio -o tables/a.wav.labels.txt",
        "export model -o audio/a.wav",
        "export model -o link.onnx",
        "export model -o renamed.dat",
        "export model -o model/model.json",
        "detect model audio/b.wav --format csv -o audio/a.wav",
        "detect model audio/b.wav --format raven -o audio/a.wav",
    ],
)
def test_audio_and_inputs_are_never_replaced(cli, command):
    Path("link.onnx").symlink_to("audio/a.wav")
    shutil.copy("audio/a.wav", "renamed.dat")
    Path("tables").mkdir()
    Path("tables/a.wav.labels.txt").write_text("1\t2\thorn\n")
    before = everything()
    assert cli(*command.split(), "--overwrite")[0] == 1
    assert everything() == before


def test_python_has_the_same_guard():
    model = milsed.load("model")
    found = model.detect("audio/b.wav")
    for write in [
        lambda path, **options: found.save(path, format="csv", **options),
        lambda path, **options: model.detect_to("audio/b.wav", path, format="csv", **options),
        lambda path, **options: milsed.export(model, path, **options),
        lambda path, **options: milsed.write_report(found, "audio/b.wav", path, **options),
        found.save_tags,
    ]:
        Path("mine.csv").write_text("mine")
        with pytest.raises(MilsedError, match="already exists"):
            write("mine.csv")
        with pytest.raises(MilsedError, match="is a recording"):
            write("audio/a.wav", overwrite=True)
        write("mine.csv", overwrite=True)
        assert Path("mine.csv").read_bytes() != b"mine"


def test_a_finished_demo_needs_overwrite(cli):
    Path("demo").mkdir()
    for name in ("SYNTHETIC.txt", "report.html"):
        Path("demo", name).touch()
    assert "--overwrite" in cli("demo", "-o", "demo")[2]


@pytest.mark.skipif(sys.platform == "win32", reason="it has no /dev/stdout")
def test_standard_output_is_no_file_to_guard():
    with open("log.txt", "a") as log:
        print("before", file=log, flush=True)
        options = {"capture_output": False, "stdout": log, "env": {"PYTHONPATH": str(ROOT)}}
        assert run(*DETECT.split(), "-o", "/dev/stdout", **options).returncode == 0
    assert Path("log.txt").read_text().startswith("before\nfilename\t")


def test_only_a_models_own_files_are_replaced_or_copied():
    mine = {Path(name): b"mine" for name in ("fused/.git/HEAD", "fused/notes.txt", "model/.git/x")}
    mine[Path("fused/members/notes.txt")] = b"mine"
    milsed.ensemble(["model"] * 3, "fused")
    for path, content in mine.items():
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)
    assert len(milsed.ensemble(["model"] * 2, "fused", overwrite=True).members) == 2
    assert sorted(p.name for p in Path("fused/members").iterdir()) == ["1", "2", "notes.txt"]
    assert not Path("fused/members/1/.git").exists()
    with pytest.raises(MilsedError, match="a member"):
        milsed.ensemble(["model", "fused/members/1"], "fused", overwrite=True)
    with new_model_folder("fused") as folder:
        copy_model(Path("model"), folder)
    assert isinstance(milsed.load("fused"), milsed.Model)
    assert not Path("fused/members/1").exists()
    assert everything().items() >= mine.items()


def test_a_linked_member_is_unlinked_and_not_emptied():
    milsed.ensemble(["model"] * 2, "fused")
    Path("fused/members/1").rename("elsewhere")
    Path("fused/members/1").symlink_to(Path("elsewhere").absolute())
    before = {path: path.stat().st_ino for path in Path("elsewhere").iterdir()}
    milsed.ensemble(["model"] * 2, "fused", overwrite=True)
    assert {path: path.stat().st_ino for path in Path("elsewhere").iterdir()} == before


@pytest.mark.parametrize(
    ("command", "held"),
    [
        (f"{DETECT} -o out.tsv", "out.tsv"),
        (f"{DETECT} -o out.tsv --tags out.csv", "out.csv"),
        ("ensemble model model -o out", "out"),
        ("export model -o out.onnx", "out.onnx"),
        ("demo -o out", "out"),
    ],
)
def test_a_second_run_is_refused(cli, command, held):
    before = everything()
    with locked(held):
        status, _, said = cli(*command.split())
    assert (status, "another run" in said) == (1, True)
    assert everything() == before


def test_a_model_folder_is_held_for_one_run():
    second = claimed_model_folder("new", overwrite=True)
    with claimed_model_folder("new", False), pytest.raises(MilsedError, match="another run"):
        second.__enter__()


def test_what_a_kill_leaves_is_cleared(cli):
    code = """if True:
        import os, milsed.core.outputs as o, milsed.core.storage as s
        with o.locked("out.tsv"), s.atomic_file("out.tsv"), s.atomic_file("scores/a.tsv"):
            with s.atomic_folder("fused"), s.atomic_file("another.tsv"):
                os._exit(9)"""
    subprocess.run([sys.executable, "-c", f"import sys; sys.path[0] = {str(ROOT)!r}\n{code}"])
    assert len(list(Path().rglob(".*.tmp"))) == 4
    assert cli(*DETECT.split(), "-o", "out.tsv", "--scores", "scores")[0] == 0
    milsed.ensemble(["model"] * 2, "fused")
    assert len(list(Path().rglob(".*"))) == 1  # another run may still be writing that one


def test_only_old_drafts_are_cleared_from_a_shared_folder():
    with draft_file(Path("cache/old")) as old, draft_file(Path("cache/new")) as new:
        os.utime(old.name, (0, 0))
    clear_abandoned_drafts(Path("cache"))
    assert list(Path("cache").iterdir()) == [Path(new.name)]


def test_a_search_goes_on_over_its_own_files_but_not_over_edits(cli, monkeypatch):
    command = f"{DETECT} -o out --format raven --scores scores --tags tags.csv"
    interrupt(monkeypatch, command, cli)
    Path("scores/a.tsv").unlink()
    interrupt(monkeypatch, command, cli, archive, "write_tags", 0)
    edited = Path("out/b.wav.Table.1.selections.txt")
    edited.write_text("corrected")
    status, _, said = cli(*command.split())
    assert (status, f"{edited} already exists" in said) == (1, True)
    edited.unlink()
    status, _, said = cli(*command.split())
    assert (status, "3 of 3" in said) == (0, True)
    assert sorted(path.name for path in Path("scores").iterdir()) == ["a.tsv", "b.tsv", "c.tsv"]


def test_a_file_made_during_the_search_is_kept(cli, monkeypatch):
    monkeypatch.setattr(archive.Notices, "finish", lambda _: Path("out.tsv").write_text("mine"))
    assert cli(*DETECT.split(), "-o", "out.tsv")[0] == 1
    assert Path("out.tsv").read_text() == "mine"


@pytest.mark.parametrize(
    ("change", "goes_on"),
    [("one", True), ("other", False), ("one --channel 1", False), ("one --threshold 0.2", False)],
)
def test_a_journal_serves_only_the_same_search(cli, monkeypatch, change, goes_on):
    milsed.ensemble(["model"] * 2, "one")
    member = shutil.copytree("one", "other") / Path("members/2/model.json")
    fields = json.loads(member.read_text())
    fields["recipe"]["features"]["highest"] = 9000
    member.write_text(json.dumps(fields))
    interrupt(monkeypatch, "detect one audio -o out.tsv", cli)
    name, *options = change.split()
    status, _, said = cli("detect", name, "audio", "-o", "out.tsv", *options)
    assert (status, "Continuing" in said) == (0, goes_on)


def test_raven_boxes_fit_the_recording(cli):
    soundfile.write("low.wav", np.column_stack([tones(8000)] * 2), 8000)
    cli("detect", "model", "low.wav", "-o", "cli", "--format", "raven", "--channel", 2)
    milsed.load("model").detect("low.wav", channel=2).save("python", format="raven")
    for folder in ("cli", "python"):
        lines = Path(folder, "low.wav.Table.1.selections.txt").read_text().splitlines()
        header, *rows = (line.split("\t") for line in lines)
        boxes = [dict(zip(header, row, strict=True)) for row in rows]
        assert {(box["Channel"], box["High Freq (Hz)"]) for box in boxes} == {("2", "4000")}


def test_scores_are_named_as_sed_scores_eval_expects(cli):
    Path("audio/b.wav").rename("audio/Y1_30.000_40.000.wav")
    soundfile.write("audio/c.flac", tones(32000), 32000)
    cli(*DETECT.split(), "-o", "out.tsv", "--scores", "scores")
    names = {path.name for path in Path("scores").iterdir()}
    assert names == {"a.tsv", "Y1_30.000_40.000.tsv", "c.wav.tsv", "c.flac.tsv"}
    assert milsed.evaluate("out.tsv", "out.tsv", scores="scores")["mean_average_precision"] == 1
