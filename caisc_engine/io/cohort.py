"""`expression` as a folder or archive with one file or one 10x folder for each sample."""

import re
from collections import defaultdict
from dataclasses import replace
from itertools import combinations
from os.path import commonpath
from pathlib import PurePosixPath

import numpy as np

from caisc_engine.core.arrays import Ints
from caisc_engine.core.counts import Counts
from caisc_engine.core.sample import Expression, gene_keys
from caisc_engine.io.source import Source, shown

_MATRIX = re.compile(r"\.(mtx|h5|h5ad|loom|rds)(\.gz)?$", re.I)
_TABLE = re.compile(r"(?<!readme)\.(tsv|csv|txt|xlsx|matrix)(\.gz)?$", re.I)
# What pipelines add to a sample's name, and their own names for the parts of one sample.
_NOT_THE_NAME = re.compile(
    r"(^|[-_.])((un)?filtered|raw|molecule_info|feature_bc_matrix|gene_bc_matrices).*"
    r"|[-_.]?(matrix\.mtx|(barcodes|features|genes)\.tsv)(\.gz)?$"
    r"|^(GRC[hm]\d+|hg\d+|mm\d+|outs|analysis|velocyto|cells_x_genes.*|.*(?<!matrix)\.mtx(\.gz)?)$",
    re.I,
)
# Derived: the same cells, counted twice, have totals that agree better than this.
_SAME_CELLS, _FEWEST_SHARED = 0.95, 20
_FEWEST_GENES = 0.25


def files_by_sample(files: list[Source]) -> dict[str, list[Source]]:
    """Empty unless the files are those of several samples."""
    paths = [PurePosixPath(file.member or "") for file in files]
    depth = len(PurePosixPath(commonpath([path.parent for path in paths])).parts)
    groups = defaultdict[str, list[Source]](list)
    for file, path in zip(files, paths, strict=True):
        name = _NOT_THE_NAME.sub("", path.parts[depth])
        groups[_TABLE.sub("", _MATRIX.sub("", name))].append(file)
    for kind in (_MATRIX, _TABLE):
        found = {
            name: own
            for name, own in groups.items()
            if any(kind.search(file.member or "") for file in own)
        }
        if found:
            return found if len(found) > 1 and "" not in found else {}
    return {}


def joined(source: Source, samples: dict[str, Expression]) -> Expression:
    """All cells, on the genes that every sample lists: one that is not listed was not counted."""
    _check_distinct(source, samples)
    first, columns = next(iter(samples.values())), [gene_keys(x) for x in samples.values()]
    common = [key for key in columns[0] if all(key in each for each in columns[1:])]
    if len(common) < _FEWEST_GENES * min(map(len, columns)):
        message = f"The samples share only {len(common):,} genes. Name the genes alike in all."
        raise source.error("no_common_genes", message)
    source.note(f"Read {len(samples)} samples, on the {len(common):,} genes that all list.")
    kept = [np.array([each[key] for key in common]) for each in columns]
    parts = (x.counts.take(genes=at) for x, at in zip(samples.values(), kept, strict=True))
    counts = Counts.stacked(parts, sum(x.counts.nnz for x in samples.values()), len(common))
    cells = [cell for each in samples.values() for cell in each.cells]
    if len(set(cells)) < len(cells):
        cells = [f"{name}_{cell}" for name, each in samples.items() for cell in each.cells]
        source.note(f"Barcodes repeat, so each has its sample in front, as in {shown(cells[0])}.")
    source.check_shape(len(cells), len(common))
    report = source.report
    report.cells, report.features, report.non_zeros = len(cells), len(common), counts.nnz
    return replace(_with_genes(first, kept[0]), cells=cells, counts=counts)


def _with_genes(expression: Expression, columns: Ints) -> Expression:
    place = np.full(len(expression.genes), -1)
    place[columns] = np.arange(len(columns))
    placed, at = place[expression.placed], columns.tolist()
    return replace(
        expression,
        genes=[expression.genes[gene] for gene in at],
        placed=placed[placed >= 0],
        loci=expression.loci.take(placed >= 0),
        symbols=expression.symbols and [expression.symbols[gene] for gene in at],
        ids=expression.ids and [expression.ids[gene] for gene in at],
        host=None if expression.host is None else expression.host[columns],
        mitochondrial=None if (own := expression.mitochondrial) is None else own[columns],
    )


def _check_distinct(source: Source, samples: dict[str, Expression]) -> None:
    """A pipeline's output may hold one sample several times over, counted in different ways."""
    totals = {}
    for name, each in samples.items():
        own = each.counts.cell_totals()[0]
        totals[name] = {each.cells[row]: own[row] for row in np.argsort(-own)[:1000].tolist()}
    for (one, left), (other, right) in combinations(totals.items(), 2):
        pairs = np.log1p([(left[cell], right[cell]) for cell in left.keys() & right.keys()])
        varied = len(pairs) >= _FEWEST_SHARED and pairs.std(axis=0).all()
        if varied and np.corrcoef(pairs.T)[0, 1] > _SAME_CELLS:
            message = f"{shown(one)} and {shown(other)} hold the same cells. Give one of them."
            raise source.error("ambiguous_archive", message)
