"""`wmdl predict`: from a saved model and a file of new rows to their effects."""

from argparse import Namespace

from wmdl.cli.new_rows import read_new_rows
from wmdl.cli.outputs import check_file, staged_file, write_rows
from wmdl.cli.tables import about
from wmdl.data.columns import refuse_cell
from wmdl.data.labels import label_text
from wmdl.saving.file import load


def run(options: Namespace) -> str:
    """Predict, write the output, and return the line to print."""
    check_file(options)
    model = load(options.model)
    model.sources.of_rows(options.target, 1)  # refuses a misspelt source before a long read
    rows = read_new_rows(options.file, model.encoding, options, model.sources.labels)
    source = options.target
    with about(options.file):
        if options.source:
            rows.keys["source"] = (
                rows.keys["source"].astype(object).map(label_text, na_action="ignore")
            )
            source = rows.keys["source"].set_axis(rows.X.index).rename(options.source)
            if (blank := source.isna() | (source == "")).any():
                refuse_cell(source, blank.to_numpy(), "is not a source. Fill it in")
        effect = model.predict(rows.X, source)
    with staged_file(options) as path:
        write_rows(rows.keys.assign(effect=effect), path)
    return f"Wrote the effects of {len(effect):,} rows in {options.out}"
