"""`python -m benchmarks.allele_accuracy` prints the accuracy of allele-specific copy number."""

import argparse
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import real_snps
from benchmarks.measure import print_table
from benchmarks.reference import has_data, strict_ari
from caisc_engine.analysis import Analysis
from caisc_engine.copy_number.events import allele_copies
from caisc_engine.core.arrays import Bools, Ints
from caisc_engine.core.loci import Loci
from caisc_engine.core.sample import Sample, SnpCounts
from caisc_engine.layers.baf.clones import membership_of
from caisc_engine.layers.baf.genotypes import fit_genotypes, site_model, usable_sites
from caisc_engine.layers.baf.reads import Reads, burstiness
from caisc_engine.layers.baf.segments import find_paths
from caisc_engine.layers.baf.sites import BALANCED, SHARES, encode, phase_posteriors
from caisc_engine.pipeline import analyse, run
from caisc_engine.results import Result
from caisc_engine.results.clones import Change, Clone
from caisc_engine.scoring import adjusted_rand_index
from caisc_engine.simulate.design import Design
from caisc_engine.simulate.rna import Simulation, simulate_rna
from caisc_engine.simulate.truth import TrueEvent

Rows = Iterator[list[str]]

SNPS = {"snps": 30_000, "variants": 0, "protocol": "umi", "references": False, "empty_share": 0}
TUMOUR = {"cells": 150, "normal_share": 0.4, "clones": 3, "truncal_events": 2, "branch_events": 1}
HEALTHY = {"clones": 1, "truncal_events": 0, "normal_share": 0, "expression": False}
CLONAL_LOH = {"2p", "3p", "17p", "17q"}
TRISOMIES = [f"chr{number}" for number in (1, 3, 5, 6, 7, 9, 11, 15, 17, 19, 21)]
MIRRORED = [("SA922", "chr3", 35e6), ("SA922", "chr17", 30e6), ("SA1090", "chr2", 20e6)]


def ari(one: Sequence, other: Sequence) -> float:
    return adjusted_rand_index(Counter(zip(one, other, strict=True)))


def clones_of(result: Result) -> Ints:
    return np.array([cell.clone or 0 for cell in result.cells])


def inside(changes: Sequence[Change], true: TrueEvent) -> list:
    middle = (true.start + true.end) / 2
    return [x for x in changes if x.chrom == true.chrom and x.start < middle < x.end]


def matched(result: Result, simulation: Simulation) -> dict[str, Clone]:
    """The clone that holds most cells of each true one."""
    found = pd.Series({cell.id: cell.clone for cell in result.cells})
    clones = found.groupby(simulation.labels).agg(lambda own: own.mode()[0])
    return {name: result.clones[int(number) - 1] for name, number in clones.items()}


def purity(result: Result, labels: dict[str, str]) -> float:
    """The share of cells that are in a clone of mostly their own label."""
    cells = result.cells
    table = pd.crosstab(pd.Series([labels[x.id] for x in cells]), pd.Series(clones_of(result)))
    return float(table.drop(columns=0, errors="ignore").max().sum() / len(cells))


def lost_arms(clone: Clone) -> set[str]:
    return {arm for event in clone.events if event.loh for arm in event.arms}


def phase_agreement(snps: SnpCounts, truth: Ints, clone: Ints) -> dict[str, tuple[float, int]]:
    """By kind of pair of neighbouring SNPs in one block: the share whose inferred phase agrees with
    the block's, and their number. `clone` is from 1. Only SNPs with reads in two cells are used."""
    kept, depth = usable_sites(snps, None), snps.depth
    rho = burstiness(snps.alt, depth.data, depth.indices, np.ones(len(truth), int))
    reads = Reads.of(snps, kept, site_model(snps, kept), rho)
    sites = fit_genotypes(reads.sites, reads.pooled())[0]
    codes = encode(reads.sums(membership_of(clone - 1, clone.max())))
    paths = find_paths(sites, codes)
    phase = phase_posteriors(sites.posteriors(codes, paths))
    states = np.where(codes > 0, sites.windows.expand(paths), BALANCED)
    skew = abs(SHARES[states] - 0.5).max(axis=0)
    pair = (np.diff(snps.block[kept]) == 0) & (np.diff(sites.windows.features.chrom) == 0)
    agrees = np.diff(phase * truth[kept] > 0) == 0
    kinds = {
        "both have reads in a clone with LOH": skew == 0.5,
        "both have reads in an imbalanced clone": skew > 0,
        "all": skew >= 0,
    }
    scored = {name: agrees[pair & x[1:] & x[:-1]] for name, x in kinds.items()}
    return {name: (float(x.mean()), len(x)) for name, x in scored.items()}


def mirrored_scores(snps: SnpCounts, chosen: Bools, chrom: str, start: float) -> list[float]:
    """The ARI of the clones, and that of the haplotype that each cell's clone is said to keep."""
    analysis = analyse(Sample.of(snps=snps))
    clone = clones_of(analysis.result)
    side = [x.at(_places(x.loci, [chrom], [start + 1e7]), x.kinds, 0)[0] for x in _known(analysis)]
    return [ari(chosen, clone), ari(chosen, np.append(0, np.sign(side))[clone] < 0)]


def chisel_agreement(analysis: Analysis) -> dict[str, float]:
    """For the largest tumour clone of `kim-p2`, against its cells' commonest call in each bin."""
    result, table = analysis.result, real_snps.table("kim-p2", "calls.tsv.gz")
    clone = next(each for each in result.clones if each.call == "aneuploid")
    table = table[table.CELL.isin([cell.id for cell in result.cells if cell.clone == clone.id])]
    by_bin = table.assign(reads=table.A_COUNT + table.B_COUNT).groupby(["#CHR", "START"])
    calls, read = by_bin.CORRECTED_HAP_CN.agg(lambda x: x.mode()[0]), by_bin.reads.sum() > 0
    minor, major = np.sort([list(map(int, call.split("|"))) for call in calls]).T
    profile = _known(analysis)[clone.id - 1]
    chrom, start = zip(*calls.index, strict=True)
    segments = profile.loci.nearest(_places(profile.loci, chrom, np.add(start, 2)))
    ours = np.array([allele_copies(profile, each) for each in segments.tolist()])
    loh, both = (
        ours[:, 0].astype(bool) == (minor == 0),
        (ours[:, 1] == major) & (ours[:, 2] == minor),
    )
    total = (profile.neutral_copies + profile.steps)[segments] == major + minor
    return {
        "LOH, bins with reads at SNPs": loh[read].mean(),
        "LOH, all bins": loh.mean(),
        "major and minor, bins with reads at SNPs": both[read].mean(),
        "major and minor, such bins with the same total": both[read & total].mean(),
        "major and minor, all bins": both.mean(),
        "ploidy over CHISEL's": (clone.ploidy or 0) / np.mean(major + minor),
    }


def _known(analysis: Analysis) -> list:
    return [profile for profile in analysis.description.profiles if profile]


def _places(like: Loci, chrom: Sequence[str], start: Sequence[float]) -> Loci:
    at, codes = np.array(start, int), np.array([like.chromosomes.index(x) for x in chrom])
    return replace(like, chrom=codes, start=at, end=at)


def thyroid_rows() -> Rows:
    sample = real_snps.read("atc2", expression="expression.tsv.gz", snps="cellsnp")
    result, labels = analyse(sample).result, real_snps.thyroid_labels()
    doublets = {cell.id for cell in result.cells if cell.status == "doublet"}
    singlets = {cell: label for cell, label in labels.items() if cell not in doublets}
    yield ["atc2", "ARI, each doublet a clone of its own", f"{strict_ari(result, labels):.3f}"]
    yield ["", f"ARI without the {len(doublets)} doublets", f"{strict_ari(result, singlets):.3f}"]
    for name, share in lost_haplotype_shares(result).groupby(level=0):
        figures = f"{share.median():.1%} ({share.min():.1%} to {share.max():.1%})"
        yield ["", f"Reads of lost haplotypes off chr5, {name}", figures]
    losses = [event for event in result.clones[0].events if event.state == "loss"]
    start = next(event.start for event in losses if event.chrom == "chr5")
    yield ["", "5q breakpoint, Mb (Numbat 53.0)", f"{start / 1e6:.1f}"]
    yield ["", "Arms lost", str(len({arm for event in losses for arm in event.arms}))]
    snps = real_snps.snps_of(sample)
    normal = real_snps.some_cells(snps, np.flatnonzero([labels[x] == "normal" for x in snps.cells]))
    yield ["", "Normal cells' SNPs alone: clones, events", _findings([real_snps.alone(normal)])]


def lost_haplotype_shares(result: Result) -> pd.Series:
    """Of each tumour cell of `atc2` by its status, from counts that the job never saw."""
    table = real_snps.table("atc2", "numbat_cell_segments.tsv.gz")
    lost = table[table.cnv_state_map.isin(["del", "loh"]) & (table.CHROM != 5)]
    sums = lost.groupby("cell")[["major", "total"]].sum()
    cells = [x for x in result.cells if x.id in sums.index and x.call != "diploid"]
    shares = (1 - sums.major / sums.total)[[cell.id for cell in cells]]
    return pd.Series(shares.to_numpy(), [cell.status for cell in cells])


def cell_line_rows() -> Rows:
    snps, lines, truth = real_snps.cell_lines()
    result = real_snps.alone(real_snps.thinned(snps, 500, np.random.default_rng(0)), "hg19")
    yield ["ov2295-rna", "Purity by line at 500 reads a cell", f"{purity(result, lines):.3f}"]
    clonal = sum(lost_arms(clone) >= CLONAL_LOH for clone in result.clones)
    yield ["", "... clones with LOH of 2p, 3p and 17", f"{clonal} of {result.k}"]
    pairs = phase_agreement(snps, truth, clones_of(real_snps.alone(snps)))
    for name, (share, count) in pairs.items():
        yield ["", f"Phase of neighbours: {name}", f"{share:.1%} of {count:,}"]


def mirrored_rows() -> Rows:
    for line, chrom, start in MIRRORED:
        planted = real_snps.one_line(line), chrom, start, 0.1, np.random.default_rng(0)
        scores = mirrored_scores(*real_snps.with_mirrored(*planted), chrom, start)
        what = f"20 Mb of {chrom} mirrored in 10%: ARI of the clones; of their kept haplotype"
        yield [f"ov2295-rna, {line}", what, "{:.2f}; {:.2f}".format(*scores)]
    for line in sorted({line for line, _, _ in MIRRORED}):
        halves = [real_snps.alone(real_snps.stripes(real_snps.one_line(line), x)) for x in (0, 1)]
        figures = f"{halves[0].k}, {halves[1].k}; {ari(*map(clones_of, halves)):.2f}"
        yield [f"ov2295-rna, {line}", "Unplanted, from two halves of the SNPs: k; ARI", figures]


def donor_rows() -> Rows:
    snps, donor = real_snps.donors()
    snps = real_snps.unphased(snps)
    results = [
        real_snps.alone(real_snps.some_cells(snps, np.flatnonzero(donor == x))) for x in range(5)
    ]
    yield ["myeloma-alleles", "Five healthy donors, each alone: clones, events", _findings(results)]
    yield ["", "Pooled: clones, events", _findings([real_snps.alone(snps)])]
    names = dict(zip(snps.cells, map(str, donor), strict=True))
    for field in ("samples", "clones"):
        found = named_donors(analyse(Sample.of(snps=snps, **{field: names})).result)
        yield ["", f"Pooled and given as `{field}`: donors in the warning", str(found)]


def named_donors(result: Result) -> int:
    return sum(x.message.count(";") + 1 for x in result.warnings if x.code == "unrelated_clones")


def dna_rows() -> Rows:
    analysis = analyse(real_snps.read("kim-p2", bins="bins.tsv.gz", snps="calls.tsv.gz"))
    for name, share in chisel_agreement(analysis).items():
        yield ["kim-p2", f"Against CHISEL: {name}", f"{share:.3f}"]


def hyperdiploid_states() -> dict[str, set[str]]:
    """The chromosomes that have each kind of event, in a clone with `TRISOMIES`."""
    with tempfile.TemporaryDirectory() as folder:
        result = run(real_snps.trisomies(TRISOMIES, Path(folder)), {"reference_groups": ["normal"]})
    events = [event for clone in result.clones for event in clone.events]
    return {x.state: {each.chrom for each in events if each.state == x.state} for x in events}


def hyperdiploid_rows() -> Rows:
    states = hyperdiploid_states()
    right = len(states.get("gain", set()) & set(TRISOMIES))
    what = "Trisomies reported as gains, of 11; other events"
    yield ["breast-10x, redrawn", what, f"{right}; {sum(map(len, states.values())) - right}"]


def _findings(results: list[Result]) -> str:
    clones = [clone for result in results for clone in result.clones]
    return f"{len(clones)}, {sum(len(clone.events) for clone in clones)}"


def simulated_rows(seeds: range) -> Rows:
    counts, right_k = np.zeros(3), 0
    for seed in seeds:
        simulation = simulate_rna(Design(**SNPS, **TUMOUR, cnloh_events=1, seed=seed))
        result = analyse(simulation.sample).result
        for name, clone in matched(result, simulation).items():
            events = [] if name == "normal" else simulation.truth.events_of(name)
            true = [event for event in events if event.ratio == 1]
            found = [event for event in clone.events if event.state == "cnloh"]
            counts += sum(bool(inside(found, each)) for each in true), len(found), len(true)
        alone = real_snps.alone(real_snps.snps_of(simulation.sample))
        right_k += alone.k == 4
    figures = "{:.3f}; {:.3f}".format(*counts[0] / counts[1:])
    yield ["Simulated", "Copy-neutral LOH in clones of 30 cells: precision; recall", figures]
    yield ["", "Right k from the SNPs alone", f"{right_k} of {len(seeds)}"]
    wrong, many = 0, range(seeds.start, seeds.start + 5 * len(seeds))
    for seed in many:
        result = analyse(
            simulate_rna(Design(**SNPS, **HEALTHY, cells=200, seed=seed)).sample
        ).result
        wrong += _findings([result]) != "1, 0"
    yield ["", "Healthy samples with an event or a second clone", f"{wrong} of {len(many)}"]


REAL = [thyroid_rows, cell_line_rows, mirrored_rows, donor_rows, dna_rows, hyperdiploid_rows]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=1_000)
    parser.add_argument("--seeds", type=int, default=20)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    parts = [*(rows() for rows in REAL if has_data()), simulated_rows(seeds)]
    print_table(("Data", "Measure", "Result"), (row for part in parts for row in part))
