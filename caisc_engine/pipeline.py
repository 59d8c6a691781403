"""The whole analysis, top to bottom.

files -> read -> one layer per kind of evidence -> weigh, fuse and cluster -> describe -> score
"""

from pathlib import Path

from caisc_engine.adaptive.method import cluster_adaptively
from caisc_engine.analysis import Analysis
from caisc_engine.artifacts import RESULT_FILE
from caisc_engine.clones.describe import describe_clones
from caisc_engine.clustering.pairwise import check_job_size
from caisc_engine.core.journal import Journal, ProgressCallback
from caisc_engine.core.kernels import single_threaded_blas
from caisc_engine.core.sample import Sample
from caisc_engine.export import write_artifacts
from caisc_engine.inputs import Inputs, check_input_set
from caisc_engine.io import read_inputs
from caisc_engine.params import Params
from caisc_engine.published import cluster_as_published
from caisc_engine.results import Result
from caisc_engine.summary import provenance, summarise, warn_of_cells_set_aside


@single_threaded_blas()
def run(
    inputs: Inputs,
    params: Params | None = None,
    out: Path | None = None,
    on_progress: ProgressCallback | None = None,
    *,
    name: str | None = None,
) -> Result:
    """Analyse a job's files. With `out`, write `result.json` and the artifacts there.

    `name` goes into the result and the report's title.
    """
    params, journal = params or Params(), Journal(on_progress)
    check_input_set(inputs.given(), params)
    if out is not None:
        out = Path(out)
        inputs.check_output(out, params)
        out.mkdir(parents=True, exist_ok=True)

    with journal.stage("read"):
        reading = read_inputs(inputs, params, journal)
    analysis = None
    if reading.sample is None:  # a dry run
        result = Result(method=params.method, k=0, provenance=provenance(params))
    else:
        analysis = analyse(reading.sample, params, reading.labels, journal)
        result = analysis.result
    result.inputs, result.provenance.sha256 = reading.report, reading.sha256
    result.name = name

    if out is not None and analysis is not None:
        with journal.stage("write"):
            result.artifacts = write_artifacts(analysis, params.wanted_artifacts(), out, journal)
    result.warnings, result.timings = journal.warnings, journal.timings
    if out is not None:
        (out / RESULT_FILE).write_text(result.model_dump_json(), encoding="utf-8")
    return result


@single_threaded_blas()
def analyse(
    sample: Sample,
    params: Params | None = None,
    labels: dict[str, str] | None = None,
    journal: Journal | None = None,
) -> Analysis:
    """Analyse a sample that is already in memory."""
    params, journal = params or Params(), journal or Journal()
    check_job_size(len(sample.cells), params)

    fits = copy_number = None
    if sample.bins:
        from caisc_engine.dna.cells import fit_cells

        with journal.stage("dna"):
            fits = fit_cells(sample.bins, sample.is_reference(sample.bins.cells), params, journal)

    cluster = cluster_as_published if params.method == "published" else cluster_adaptively
    clustering = cluster(sample, fits, params, journal)
    warn_of_cells_set_aside(clustering, journal)

    if fits:
        from caisc_engine.dna.calls import call_copy_number

        with journal.stage("dna"):
            clone = clustering.clone[sample.index(fits.bins.cells)]
            copy_number = call_copy_number(fits, clone, params, journal, labels)
    with journal.stage("describe"):
        biology = describe_clones(sample, clustering, copy_number, params, journal)
    with journal.stage("score"):
        result = summarise(sample, clustering, copy_number, biology, labels, params, journal)
    return Analysis(sample, clustering, copy_number, biology, labels, result)
