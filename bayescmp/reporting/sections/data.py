"""What was read, and what was set aside."""

from collections.abc import Iterator

from bayescmp.reporting.document import Block, Paragraph, Section, section
from bayescmp.reporting.tables import cut, tabulate
from bayescmp.reporting.views import Case, StudyView
from bayescmp.reporting.wording import count, counted, joined, shortened

_MOST_COLUMNS = 15
_MOST_NOTES = 12


def of_one(case: Case) -> list[Section]:
    return section("The data", case, _size, _columns, _classes, _notes)


def of_many(study: StudyView) -> list[Section]:
    return section("The data", study, _sizes, _notes)


def _size(case: Case) -> Iterator[Block]:
    if description := case.about.get("description"):
        yield Paragraph(description)
    for size in case.table("overview").itertuples():
        if (others := getattr(size, "unlabelled_rows", 0)) > 0:
            text = (
                f"{case.dataset} has {counted(size.rows + others, 'row')} and "
                f"{counted(size.columns, 'column')}. "
                f"{f'In {count(others)} rows there is no' if size.rows else 'No row has a'} label."
            )
            rest = f" The others give {shortened(size.target)}. "
            yield Paragraph(text + rest + _balance(case) if size.classes > 1 else text)
            continue
        yield Paragraph(
            f"{case.dataset} has {counted(size.rows, 'row')} and {counted(size.columns, 'column')}"
            f" from which to predict {shortened(size.target)}, "
            f"which has {counted(size.classes, 'class', 'classes')}. {_balance(case)}"
        )


def _balance(case: Case) -> str:
    classes = case.table("classes").sort_values("rows", ascending=False, kind="stable")
    shares = [
        f"{shortened(name)} ({count(rows)}, or {share:.1%})"
        for name, rows, share in classes[["class", "rows", "share"]].to_numpy()
    ]
    if classes["rows"].nunique() == 1:
        return f"Each has {counted(classes['rows'].iloc[0], 'row')}."
    if len(shares) <= 4:
        return f"They are {joined(shares)}."
    return f"The largest is {shares[0]} and the smallest {shares[-1]}."


def _classes(case: Case) -> Iterator[Block]:
    if len(classes := case.table("classes")) > 4 and classes["rows"].nunique() > 1:
        shown = classes.sort_values("rows", ascending=False, kind="stable").head(8)
        yield tabulate(
            "classes",
            f"The classes, largest first.{cut(shown, classes)}",
            classes,
            {"Class": shown["class"]},
            {"Rows": map(count, shown["rows"]), "Share": map("{:.1%}".format, shown["share"])},
        )


def _columns(case: Case) -> Iterator[Block]:
    if (columns := case.table("columns")).empty:
        return
    shown, caption = columns, "Each column's family, or why it was set aside."
    if len(columns) > _MOST_COLUMNS:
        families = columns["family"].value_counts()
        shown = columns.sort_values("family", key=lambda x: x != "ignored", kind="stable").head(10)
        caption += f" In all: {joined(f'{n:,} {name}' for name, n in families.items())}."
    yield tabulate(
        "columns",
        caption + cut(shown, columns),
        columns,
        {"Column": shown["column"], "Family": shown["family"]},
        {name.title(): map(count, shown[name].astype(float)) for name in ("levels", "missing")},
        {"Set aside because": shown["reason"]},
    )


def _sizes(study: StudyView) -> Iterator[Block]:
    if len(sizes := study.table("overview").drop_duplicates("dataset")):
        names, caption = ["rows", "columns", "classes"], "The size of each dataset."
        if "unlabelled_rows" in sizes:
            sizes = sizes.assign(unlabelled=sizes["unlabelled_rows"].fillna(0).astype(int))
            sizes["rows"] += sizes["unlabelled"]
            names.insert(1, "unlabelled")
            caption += " Its rows include the unlabelled."
        yield tabulate(
            "datasets",
            caption,
            sizes[["dataset", "target", *names]],
            {"Dataset": sizes["dataset"], "Target": sizes["target"]},
            {name.title(): map(count, sizes[name]) for name in names},
        )


def _notes(subject: Case | StudyView) -> Iterator[Block]:
    notes = subject.results.notes.drop_duplicates(["dataset", "note"])
    if len(notes):
        shown = notes.head(_MOST_NOTES)
        labels = {"Dataset": shown["dataset"]} if isinstance(subject, StudyView) else {}
        where = ", at one setting or another" if labels and subject.results.swept else ""
        caption = f"What was decided along the way{where}.{cut(shown, notes)}"
        yield tabulate("notes", caption, notes, labels, {}, {"Note": shown["note"]})
