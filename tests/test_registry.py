import json
import shlex

import pytest

from arena import ArenaError
from arena.importers.checkpoints import checkpoints

from support import arbitrary, boards, chances, exact_of, first_free, free, write_csv


@pytest.mark.stores
def test_versions_are_immutable_and_named_by_content(api, tmp_path):
    path = tmp_path / "mine.csv"
    one = api.register("mine", write_csv(path, first_free), description="lowest cell", tags=["old"])
    two = api.register("mine", write_csv(path, arbitrary(0)))
    again = api.register("mine", write_csv(path, first_free), tags=["kept"])
    other_rule = api.register("mine", path, ties="last")
    path.unlink()
    assert [one.version, two.version, again.version, other_rule.version] == [1, 2, 1, 3]
    listed = api.policies("mine")
    assert listed.loc[0, ["description", "tags", "origin"]].tolist() == [
        "lowest cell",
        "kept,old",
        "mine.csv",
    ]
    assert listed["hash"].nunique() == 3
    assert exact_of(api.run(["mine@2", "random"], games=1).iloc[1]) == pytest.approx(
        chances(arbitrary(0), free)
    )


def numbered(path, seed):
    """A table whose marks the file does not settle."""
    player = arbitrary(seed)
    path.write_text(json.dumps({board: dict.fromkeys(player(board), 1) for board in boards()}))
    return path


def test_register_says_how_it_read_the_file_and_a_dry_run_stores_nothing(cli, db, tmp_path):
    path = write_csv(tmp_path / "low.csv", first_free)
    shown = cli("register", "low", path, "--dry-run").stdout
    assert "--marks empty=0,own=X,other=O" in shown
    assert "78.12/4.17/17.71" in shown
    assert not db.exists()
    first, _ = cli.json("register", "low", path)
    assert (first["version"], first["coverage"], first["illegal_share"]) == (1, 1, 0)


def test_an_open_question_is_refused_with_options_that_can_be_pasted(cli, tmp_path):
    listing = cli.error("register", "mine", numbered(tmp_path / "q.json", 0))
    lines = listing.splitlines()
    assert lines.count("Which mark moved first?") == 1
    assert "Cannot" not in listing
    [place] = [place for place, line in enumerate(lines) if "first=X" in line]
    wins = (chances(arbitrary(0), free)[0] + chances(free, arbitrary(0))[2]) / 2
    assert f"beats random {wins:.0%}" in lines[place + 1]
    cli("register", "mine", "q.json", *shlex.split(lines[place]))
    again = cli("register", "mine", numbered(tmp_path / "q.json", 1))
    assert "layout is reused: --marks empty=.,first=X,second=O" in again.stderr
    assert cli.json("audit", "mine")[0]["win_vs_random"] == pytest.approx(
        chances(arbitrary(1), free)[0]
    )
    assert "reused" not in cli("register", "mine", write_csv(tmp_path / "q.csv", first_free)).stderr


def test_a_layout_file_holds_the_options(cli, tmp_path):
    (tmp_path / "layout.toml").write_text(
        'values-for = "mover"\nties = "last"\n[marks]\nempty = "."\nown = "O"\nother = "X"\n'
    )
    shown = cli(
        "register",
        "mine",
        numbered(tmp_path / "q.json", 0),
        "--layout",
        "layout.toml",
        "--ties",
        "first",
    ).stdout
    assert "own=O,other=X" in shown
    assert "--ties first" in shown
    (tmp_path / "layout.toml").write_text('tie = "last"')
    assert "Did you mean 'ties'?" in cli.error(
        "register", "mine", "q.json", "--layout", "layout.toml"
    )


@pytest.mark.parametrize("options", [{}, {"ties": "last", "missing": "skip", "seats": "second"}])
def test_a_csv_export_registers_again_to_the_same_hash(api, tmp_path, options):
    version = api.register(
        "mine", numbered(tmp_path / "q.json", 0), marks="empty=.,first=X,second=O", **options
    )
    api.export("mine", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().split("\n")[
        0
    ] == "state,action,q_value" + ",layout,env" * bool(options)
    assert api.register("copy", tmp_path / "out.csv").hash == version.hash


@pytest.mark.parametrize("kind", ["q-table", "network"])
def test_an_export_registers_again_to_the_same_hash(api, tmp_path, kind):
    trained = api.train(kind, "mine", episodes=20)
    api.export("mine", tmp_path / "mine.npz")
    assert api.register("copy", tmp_path / "mine.npz").hash == trained.hash


def test_an_export_replaces_nothing_unasked(api, db, tmp_path):
    api.register("low", path := write_csv(tmp_path / "low.csv", first_free))
    with pytest.raises(ArenaError, match="`overwrite`"):
        api.export("low", path)
    with pytest.raises(ArenaError, match="is the database"):
        api.export("low", db, overwrite=True)


def test_a_folder_of_checkpoints_registers_in_order_or_not_at_all(cli, api, tmp_path):
    (run := tmp_path / "run").mkdir()
    for step in (900, 1000, 10_000):
        write_csv(run / f"seed7_step_{step}.csv", arbitrary(step))
    write_csv(run / "best.csv", first_free)
    (run / "seed7_step_20000.csv").write_text("")
    assert "seed7_step_20000.csv" in cli.error("register", "a", run)
    assert api.policies().empty
    (run / "seed7_step_20000.csv").unlink()
    for name in "ab":
        assert "3 checkpoints" in cli("register", name, run).stderr
    rows = cli.json("progress", "*", "--against", "random", "--plot", "curves.png")
    assert [(row["policy"], row["episodes"]) for row in rows] == [
        (n, s) for n in "ab" for s in (900, 1000, 10_000)
    ]


@pytest.mark.parametrize(
    ("names", "steps"),
    [
        ("val0.61_step500.pt val0.42_step1000.pt", [500, 1000]),
        ("dqn_500k.pt dqn_900k.pt dqn_1.5M.pt", [500_000, 900_000, 1_500_000]),
        ("step100_seed1.pt step200_seed1.pt step100.json step200.json step300.json", [100, 200]),
        ("checkpoint-500/model.h5 checkpoint-1000/model.h5", [500, 1000]),
        ("epoch=3-step=900.pt epoch=4-step=1200.pt best.pt", [900, 1200]),
        ("q1.pkl q2.pkl", "one for each seat"),
        ("seed0/step5.pt seed1/step5.pt seed2/step5.pt", "step of its own"),
        ("a.pt b.pt", "neither"),
    ],
)
def test_the_order_of_checkpoints(tmp_path, names, steps):
    files = [tmp_path / "run" / name for name in names.split()]
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    if isinstance(steps, str):
        with pytest.raises(ArenaError, match=steps):
            checkpoints(tmp_path / "run")
    else:
        assert list(checkpoints(tmp_path / "run").steps.items()) == list(
            zip(files, steps, strict=False)
        )
