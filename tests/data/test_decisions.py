import numpy as np
import pandas as pd
import pytest

from bayescmp import Text, UserError, load

ROWS = 60
RNG = np.random.default_rng(0)
REALS = [f"{value:.3f}" for value in RNG.normal(size=ROWS)]
SHUFFLED = RNG.permutation(ROWS)


def cycle(*values):
    return [values[row % len(values)] for row in range(ROWS)]


@pytest.fixture
def read(write):
    """Loads a CSV file of these columns, beside a measurement and a label."""

    def read(columns, target=None, **options):
        frame = pd.DataFrame({"x": REALS, **columns})
        frame["class"] = columns.get("class", cycle(*"ababaab"))
        return load(write(frame.to_csv(index=False)), target, **options)

    return read


@pytest.mark.parametrize(
    ("name", "values", "fate"),
    [
        ("v", REALS, "gaussian"),
        ("v", SHUFFLED * 7, "gaussian"),
        ("v", cycle(0, 1, 1), "bernoulli"),
        ("v", [*REALS[1:], "broken"], "gaussian"),
        ("v", [*cycle(1, 2, 3)[1:], "two"], "gaussian"),
        ("v", [*REALS[20:], *["<LOD"] * 20], "gaussian"),
        ("v", cycle("2", "3", "4", "5more"), "categorical"),
        ("v", cycle("36 months", "60 months"), "categorical"),
        ("v", cycle("None", "Some", "Much"), "categorical"),
        ("v", cycle("Agree", "Neither agree nor disagree", "Disagree"), "categorical"),
        ("v", [f"this is remark number {n}" for n in SHUFFLED], Text()),
        ("v", [f"味道很好送得很快{n}" for n in SHUFFLED], Text()),
        ("v", [f"Smith, Mr. John A{n}" for n in SHUFFLED], "an identifier"),
        ("v", [f"K-{n}" for n in SHUFFLED], "an identifier"),
        ("patient_id", SHUFFLED * 7, "an identifier"),
        ("store_id", cycle(11, 25, 32), "categorical"),
        ("ZIP code", cycle(10001, 94305, 60614), "categorical"),
        ("postcode", SHUFFLED * 700 + 10_000, "an identifier"),
        ("v", cycle("02139", "10001", "94305"), "categorical"),
        ("v", [f"{n % 24:02}" for n in SHUFFLED], "gaussian"),
        ("v", cycle("I go at least once a week", "I do not go there at all"), "categorical"),
        ("review", cycle("I go at least once a week", "I do not go there at all"), Text()),
        ("v", cycle(1, 2, 3, "#VALEUR!", "#NV"), "gaussian"),
        ("v", [f"2024/01/02 10:{n:02}:00 AM GMT+1" for n in SHUFFLED], "a date"),
        ("humid", SHUFFLED * 7, "gaussian"),
        ("v", range(1, ROWS + 1), "a row number"),
        ("v", cycle("2024-01-31", "2024-02-01T10:00:00Z"), "a date"),
        ("v", cycle("31/01/2024", "1 Feb 2024", "March 3, 2024"), "a date"),
        ("v", cycle("3-11-2019 9.05", "14.02.2020 17.45.10", "2020-02-14_17-45-10"), "a date"),
        ("v", cycle("Mon Feb 03 09:05:00 +0100 2020", "Tue Feb  4 17:45:10 PST 2020"), "a date"),
        ("v", cycle("Mon, 3 Feb 2020 09:05:00 -0800", "03/Feb/2020:09:05:00 +0000"), "a date"),
        ("v", cycle("February 3rd, 2020 at 9:05 pm", "Feb-20", "20200203T090500Z"), "a date"),
        ("v", cycle("marathon 2020", "junior 2021"), "categorical"),
        ("Unnamed: 0", SHUFFLED * 7, "an index"),
        ("Unnamed: 0", SHUFFLED % 30, "an index"),
        ("index", SHUFFLED * 7, "an index"),
        ("index", SHUFFLED % 30, "gaussian"),
        ("v", cycle(*"1010110"), "a copy of the target"),
        ("v", cycle("p", "q", "P", "q", "p", "", "q"), "a copy of the target"),
        ("v", [0, *cycle(*"1010110")[1:]], "bernoulli"),
        ("Order date", SHUFFLED + 45_000, "a date"),
        ("v", cycle("same", "Same", "?"), "constant"),
        ("v", cycle(5), "constant"),
        ("v", cycle("", "NA"), "empty"),
    ],
)
def test_the_fate_of_a_column(name, values, fate, read):
    dataset = read({name: values})
    assert (dataset.families | dataset.ignored)[name] == fate
    assert (name in dataset.ignored) == any(f"Set aside {name!r}" in n for n in dataset.notes)


def test_a_stray_word_is_missing_and_is_named(read):
    dataset = read({"v": ["broken", "inf", *REALS[2:]]})
    np.testing.assert_array_equal(dataset.X["v"], [np.nan, np.nan, *map(float, REALS[2:])])
    assert "'broken', 'inf'" in dataset.notes[-1]


def test_spellings_of_one_label_or_level_are_merged(read):
    spellings = cycle("Not spam", "Not spam", " not  SPAM.", "Café", "Café", "Cafe\u0301")
    dataset = read({"v": spellings, "class": spellings}, keep="v")
    assert list(dataset.y) == list(dataset.X["v"]) == cycle(*["Not spam"] * 3, *["Café"] * 3)
    assert "'not SPAM.' as 'Not spam'" in dataset.notes[-1]
    assert read({"class": spellings}, keep_case=True).y.nunique() == 3


def test_case_is_kept_in_codes_but_not_in_yes_and_no(read):
    X = read({"gene": cycle("AA", "Aa", "aa"), "smokes": cycle("Y", "y", "N", "n")}).X
    assert (X["gene"].nunique(), X["smokes"].nunique()) == (3, 2)
    assert read({"class": cycle(*"abcdeABCDE")}).y.nunique() == 10


def test_whole_labels_are_integers_however_written(read):
    assert read({"class": cycle("1", "+1", "1.0", "-1", "10")}).y.tolist() == cycle(1, 1, 1, -1, 10)


def test_rows_without_a_label_are_dropped(read):
    dataset = read({"class": cycle("a", "", "b", "?"), "g": cycle(*"pqrst")}, groups="g")
    assert list(dataset.X["x"]) == list(map(float, REALS[::2]))
    assert list(dataset.groups) == cycle(*"pqrst")[::2]
    assert "Dropped 30 rows without a label." in dataset.notes


def test_marks_of_missing_cells_can_be_replaced(read):
    X = read({"region": cycle("NA", "EU"), "v": cycle("-999", "2", "3.5")}, missing=["-999"]).X
    assert (X["region"][0], X["v"].isna().sum()) == ("NA", 20)


def test_overrides(read):
    columns = {"id": range(ROWS), "w_a": cycle(0, 2), "w_b": cycle(0), "n": cycle(1, 2, 3)}
    columns |= {"ok": cycle("yes", "No"), "note": cycle("hi", "ho"), "junk": REALS}
    families = {"w_*": "multinomial", "N": "categorical", "ok": "bernoulli", "note": "text"}
    dataset = read(columns, families=families, keep="id", drop="junk,x", ngrams=2)
    assert dataset.families == {
        "id": "gaussian",
        "w_a": "multinomial",
        "w_b": "multinomial",
        "n": "categorical",
        "ok": "bernoulli",
        "note": Text(ngrams=2),
    }
    assert list(dataset.X["ok"][:2]) == [1, 0]
    assert list(dataset.X["n"][:2]) == ["1", "2"]


def test_the_target_is_named_or_the_only_plausible_one(frame):
    assert load(frame.rename(columns={"city": "Label"})).target == "Label"
    assert load(frame.drop(columns="city")).target == "kind"
    assert load(frame, 3).target == load(frame, " CITY").target == "city"
    with pytest.raises(UserError, match=r"any of: city, kind.*--target"):
        load(frame)


@pytest.mark.parametrize(
    ("columns", "options", "cause"),
    [
        ({}, {"target": "clas"}, "Did you mean 'class'"),
        ({}, {"target": "x"}, "continuous"),
        ({"class": SHUFFLED * 37}, {}, "continuous"),
        ({"class": [f"k{n}" for n in SHUFFLED]}, {}, "too many to be classes"),
        ({"class": cycle("a", "A")}, {}, "only one class"),
        ({}, {"families": {"x": "gausian"}}, "Did you mean 'gaussian'"),
        ({"v": cycle("p", "q", "r")}, {"families": {"v": "poisson"}}, "cannot be poisson"),
        ({"v": cycle("p", "q", "r")}, {"families": {"v": "bernoulli"}}, "3 levels"),
        ({"v": cycle("p", "")}, {"groups": "v"}, "missing in 30 rows"),
        ({}, {"drop": "x"}, "No column is left"),
        ({}, {"seperator": ";"}, "Unknown option"),
        ({}, {"encoding": "utf-9"}, "Unknown encoding"),
        ({}, {"knobs": {"rows": 5}}, "simulators"),
    ],
)
def test_mistakes_are_named(columns, options, cause, read):
    with pytest.raises(UserError, match=cause):
        read(columns, **options)


def test_fractions_can_be_declared_classes(read):
    dataset = read({"class": cycle(0.5, 1.5)}, families={"class": "categorical"})
    assert dataset.recipe.classes == ["0.5", "1.5"]


def test_a_missing_file_gets_a_suggestion(write):
    with pytest.raises(UserError, match=r"No such file.*Did you mean 'birds.csv'"):
        load(write("", "birds.csv").with_name("bird.csv"))
    with pytest.raises(UserError, match="Did you mean 'penguins'"):
        load("pengiuns")


@pytest.mark.parametrize("form", ["R$ {}", "CHF {}", "{} kr."])
def test_money_is_a_number(form, read):
    found = read({"v": [form.format(f"{n}.50") for n in SHUFFLED]}).X["v"]
    np.testing.assert_array_equal(found, SHUFFLED + 0.5)


def test_a_dot_among_integer_labels_is_no_class(read):
    dataset = read({"class": cycle(0, 1, ".")})
    assert dataset.y.tolist() == [0, 1] * 20
    assert "Dropped 20 rows without a label." in dataset.notes
    assert set(read({"class": cycle("+", "-")}).y) == {"+", "-"}


@pytest.mark.parametrize("target", ["last", "Recommend"])
@pytest.mark.parametrize(
    "header",
    [
        "Respondent ID,Age,Travel,Recommend\nID,How old are you?,How?,Would you?\n"
        + ",".join(f'"{{""ImportId"":""QID{n}""}}"' for n in range(4)),
        "Respondent ID,Age,How do you come?,Recommend\n,Open-Ended Response,Travel,Response",
    ],
)
def test_a_survey_export_equals_the_plain_table(header, target, write):
    rows = "".join(f"\n{n * 977},{18 + n},{['bus', 'car'][n % 2]},{n % 3}" for n in SHUFFLED)
    plain = load(write("Respondent ID,Age,Travel,Recommend" + rows), target)
    assert load(write(header + rows), target).digest == plain.digest


@pytest.mark.parametrize("levels", [1, 2])
def test_an_unnamed_index_is_set_aside_but_not_a_column_that_is_only_numbered(levels, frame, write):
    index = [np.random.default_rng(seed).permutation(90)[:40] for seed in range(levels)]
    frame = frame.set_index(index)
    dataset = load(write(frame.to_csv()), "kind")
    assert list(dataset.X) == ["length", "mass", "city"]
    assert "column1" in load(write(frame.to_csv(header=False)), "last").X
    assert "column1" in load(write(frame.to_csv()), "kind", keep="column1").X


def test_a_copy_of_the_target_needs_its_name_or_rows_enough_to_rule_out_chance(read, write):
    rows = "\n1.5,a,a\n2.5,b,b\n0.5,a,a\n3.5,b,b\n"
    assert list(load(write("x,class,class" + rows)).X) == ["x"]
    assert list(load(write("x,class,other" + rows)).X) == ["x", "other"]
    assert "code" in read({"code": cycle(*"1010110")}, keep="code").X


def test_with_no_header_the_last_column_is_the_target_only_if_the_first_is_less_likely(write):
    def target(*columns):
        table = pd.DataFrame(dict(enumerate(columns)))
        return load(write(table.to_csv(index=False, header=False)), header=False).target

    sides, votes, weather = cycle(*"pqqpq"), cycle(*"yyn"), cycle("sun", "fog", "rain", "fog")
    assert target(weather, votes, sides) == "column3"
    for last in cycle(*"ynnn"), cycle("u", "v", "?"), weather:
        with pytest.raises(UserError, match=r"any of: column1.*--target"):
            target(sides, votes, last)


def test_a_number_too_large_to_square_is_named_and_can_be_made_missing(read, write):
    columns = {"v": [*REALS[:4], "-1.7e308", *REALS[5:]]}
    with pytest.raises(UserError, match=r"'v', row 5 .* --missing 'v=-1.7e\+308'"):
        read(columns)
    assert read(columns, missing="v=-1.7e+308").X["v"].isna().sum() == 1
    with pytest.raises(UserError, match="'3', row 2 "):
        load(write("0 1:2\n1 2:1 3:1e200\n"))


def test_whole_measurements_are_not_classes_but_many_numbered_classes_are():
    from sklearn.datasets import load_diabetes

    frame = load_diabetes(as_frame=True).frame
    with pytest.raises(UserError, match="continuous"):
        load(frame, "target")
    numbered = np.random.default_rng(0).integers(200, size=len(frame))
    assert len(load(frame.assign(target=numbered), "target").y) == len(frame)


def test_an_identifier_that_repeats_suggests_groups():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=120), "label": rng.choice(["a", "b"], 120)})
    repeated = frame.assign(patient_id=np.arange(500, 540).repeat(3))

    def suggests(data):
        return any("--groups 'patient_id'" in note for note in data.notes)

    assert suggests(load(repeated))
    assert not suggests(load(repeated, groups="patient_id"))
    assert not suggests(load(frame.assign(patient_id=rng.permutation(120) + 500)))
