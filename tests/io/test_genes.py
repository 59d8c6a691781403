"""Which gene a name stands for, of which species, and where it lies."""

import numpy as np
import pandas as pd
import pytest

from caisc_engine.genome import GENOMES, chromosome_lengths, gene_table, species
from tests.oracles import files
from tests.oracles.files import ensembl_ids, expression_frame, lines, tsv

HUMAN = expression_frame(6, 100)
MOUSE = expression_frame(6, 100, genome="mm10")
IDS = ensembl_ids(HUMAN.index)


def table(*genes):
    return "gene,a,b\n" + "".join(f"{gene},30,2\n" for gene in genes)


def tenx(ids, symbols):
    values = np.ones((len(ids), 3), int)
    features = lines(f"{gene}\t{symbol}" for gene, symbol in zip(ids, symbols, strict=True))
    members = {"matrix.mtx": files.mtx(values), "barcodes.tsv": lines("abc"), "genes.tsv": features}
    return files.zipped(members)


def chromosomes(loci):
    return [loci.chromosomes[code] for code in loci.chrom]


@pytest.mark.parametrize(
    ("genome", "gene", "names"),
    [
        ("hg38", "ENSG00000145416", ["MARCH1", "MARCHF1", "ENSG00000145416.13", "MARCHF1|55016"]),
        ("hg19", "ENSG00000132475", ["H3F3B", "H3-3B", "H3.3B", "H3F3B__chr17"]),
        ("hg38", "ENSG00000112096", ["SOD2", "ENSG00000291237"]),
        ("hg38", "ENSG00000000460", ["C1orf112", "C1ORF112", "FIRRM"]),
        ("mm10", "ENSMUSG00000025428", ["Atp5a1", "Atp5f1a"]),
        ("mm39", "ENSMUSG00000037894", ["H2afz", "H2az1"]),
        ("mm10", "ENSMUSG00000007777", ["0610009B22Rik", "X0610009B22Rik"]),
    ],
)
def test_every_name_of_a_gene_gives_its_id(read, genome, gene, names):
    expression = read({"genome": genome}, expression=table(*names)).sample.expression
    assert expression.ids == [gene] * len(names)
    assert len(expression.placed) == 1


def test_mitochondrial_genes_are_known_and_not_placed(read):
    names = ["ENSG00000141510", "ENSG00000198804", "ENSG00000210049", "ENSG99999999999"]
    expression = read(expression=table(*names)).sample.expression
    assert expression.symbols == ["TP53", "MT-CO1", "MT-TF", names[3]]
    assert expression.ids == [*names[:3], ""]
    assert expression.mitochondrial.tolist() == [False, True, True, False]
    assert expression.placed.tolist() == [0]
    mouse = read(expression=table("Myc", "mt-Nd1", "mt.Co1", "Mt1")).sample.expression
    assert mouse.mitochondrial.tolist() == [False, True, True, False]


@pytest.mark.parametrize("genome", GENOMES)
def test_each_table_fits_its_assembly(genome):
    loci, lengths = gene_table(genome).loci, chromosome_lengths(genome) | {"chrM": 16_569}
    assert (loci.end <= [lengths[name] for name in chromosomes(loci)]).all()
    assert gene_table(genome).ids[0][:-11] == {"human": "ENSG", "mouse": "ENSMUSG"}[species(genome)]


def test_genes_that_only_mm39_has_choose_it(read):
    text = table(*gene_table("mm39").ids[::10])
    assert read(expression=text).sample.genome == "mm39"
    assert read(expression=table(*gene_table("mm10").ids[::10])).sample.genome == "mm10"


def test_mouse_symbols_in_capitals_are_not_human(read):
    names = gene_table("mm10").symbols[::20]
    reading = read(expression=table(*map(str.upper, names)))
    assert reading.sample.genome == "mm10"
    assert reading.sample.expression.ids == read(expression=table(*names)).sample.expression.ids


@pytest.mark.parametrize(
    ("human", "mouse", "genome"),
    [
        ("GRCh38_{}", "mm10___{}", "hg38"),
        ("GRCh38-{}", "GRCm39-{}", "hg38"),
        ("hg19.{}", "mm10...{}", "hg19"),
        ("{}_hg38", "{}_mm10", "hg38"),
        ("HUMAN_{}", "MOUSE_{}", "hg38"),
        ("{}", "{}", "hg38"),
    ],
)
def test_of_two_genomes_the_human_one_is_placed(read, human, mouse, genome):
    text = table(*map(mouse.format, MOUSE.index), *map(human.format, HUMAN.index))
    sample, alone = read(expression=text).sample, read({"genome": genome}, expression=tsv(HUMAN))
    expression = sample.expression
    assert sample.genome == genome
    assert (expression.symbols or expression.genes) == [*MOUSE.index, *HUMAN.index]
    assert expression.host.tolist() == [True] * 100 + [False] * 100
    assert expression.ids == [""] * 100 + alone.sample.expression.ids
    np.testing.assert_array_equal(expression.placed, alone.sample.expression.placed + 100)
    mouse_graft = read({"genome": "mm10"}, expression=text).sample.expression
    assert mouse_graft.placed.tolist() == list(range(100))
    assert mouse_graft.host.tolist() == [False] * 100 + [True] * 100


def test_a_symbol_that_both_species_have_goes_by_its_id(read):
    ids = ["ENSMUSG00000024164", "ENSMUSG00000022346", "ENSG00000125730", "ENSG00000141510"]
    expression = read(expression=tenx(ids, ["C3", "Myc", "C3", "TP53"])).sample.expression
    assert expression.host.tolist() == [True, True, False, False]
    assert expression.placed.tolist() == [3, 2]


def test_one_tagged_genome_has_no_host(read):
    sample = read(expression=table(*map("GRCm39_{}".format, MOUSE.index))).sample
    assert (sample.genome, sample.expression.host) == ("mm39", None)


@pytest.mark.parametrize("params", [{}, {"genome": "hg38"}])
def test_other_species_need_a_gene_order(read, params):
    ids = [f"ENSCAFG{number:011}" for number in range(100)]
    for dog in (tenx(ids, HUMAN.index), table(*HUMAN.index[:80], *ids[80:])):
        error = read.refusal(params, expression=dog)
        assert error.code == "genes_not_placed"
        assert "ENSCAFG" in error.message
    order = "".join(f"{gene}\t38\t{n}00\t{n}99\n" for n, gene in enumerate(ids, 1))
    sample = read(expression=tenx(ids, HUMAN.index), gene_order=order).sample
    assert (sample.genome, sample.expression.ids, len(sample.expression.placed)) == (
        None,
        None,
        100,
    )


def test_a_gene_order_may_use_other_names_than_the_matrix(read):
    order = "MARCH1\tchr1\t500\t900\nH2AFZ\tchr1\t100\t200\nTP53\tchr1\t300\t400\n"
    for names in (["MARCHF1", "H2AZ1", "TP53"], ensembl_ids(["MARCH1", "H2AFZ", "TP53"])):
        expression = read(expression=table(*names), gene_order=order).sample.expression
        assert expression.placed.tolist() == [1, 2, 0]


ANNOTATIONS = {
    "RefSeq GTF, human": """#gtf-version 2.2
        NC_000002.12 gene gene_id "a"; gene "a";
        NW_025791766.1 gene gene_id "b_1"; gene "b";
        NC_000023.11 gene gene_id "b"; gene "b";""",
    "RefSeq GTF, mouse": """#gtf-version 2.2
        NC_000068.8 gene gene_id "a"; gene "a";
        NC_000086.8 gene gene_id "b"; gene "b";""",
    "RefSeq GFF3, any species": """##gff-version 3
        NC_051337.1 region ID=NC_051337.1:1..900;Name=2;chromosome=2
        NC_051337.1 gene ID=gene-a;Dbxref=GeneID:1;Name=a;gene=a
        NC_051337.1 mRNA ID=rna-NM_1;Parent=gene-a;Name=NM_1;gene=a
        NC_051356.1 region ID=NC_051356.1:1..900;Name=X;chromosome=X
        NC_051356.1 pseudogene ID=gene-b;Name=b;gene=b""",
    "Ensembl GFF3": """##gff-version 3
        2 chromosome ID=chromosome:2
        2 gene ID=gene:E1;Name=a;gene_id=E1
        2 mRNA ID=transcript:T1;Parent=gene:E1;Name=a-201
        X ncRNA_gene ID=gene:E2;Name=b;gene_id=E2""",
    "two genomes": """#!genome-build
        GRCh38_chr2 gene gene_id "E1"; gene_name "a";
        GRCh38_chrX gene gene_id "E2"; gene_name "b";""",
}


@pytest.mark.parametrize("name", ANNOTATIONS)
def test_annotations_as_their_makers_write_them(read, name):
    first, *records = ANNOTATIONS[name].splitlines()
    fields = (record.split(None, 2) for record in records)
    order = lines([first, *(f"{a}\tx\t{b}\t100\t900\t.\t+\t.\t{c}" for a, b, c in fields)])
    expression = read(expression=table("b", "a"), gene_order=order).sample.expression
    assert (expression.placed.tolist(), chromosomes(expression.loci)) == ([1, 0], ["chr2", "chrX"])


def described(**columns):
    return tsv(pd.DataFrame(columns, HUMAN.index).join(HUMAN), index=False)


SPANS = {"Chr": "chr1;chr1", "Start": "1;5", "End": "3;9", "Strand": "+;+", "Length": 8}


@pytest.mark.parametrize(
    "columns",
    [
        {"Geneid": IDS, **SPANS},
        {"Geneid": IDS, **SPANS, "gene_name": HUMAN.index, "gene_biotype": "protein_coding"},
        {"Hugo_Symbol": HUMAN.index, "Entrez_Gene_Id": range(7000, 7100)},
        {"Entrez_Gene_Id": range(7000, 7100), "Hugo_Symbol": HUMAN.index},
        {"gene": HUMAN.index, "Length": 1500},
        {"gene_id": IDS, "description": "a kinase", "name": HUMAN.index, "exon_length": 900},
        {"chrom": "chr1", "start": 100, "end": 900, "gene": HUMAN.index},
    ],
    ids=" ".join,
)
def test_columns_that_describe_genes_are_neither_symbols_nor_cells(read, columns):
    expression = read(expression=described(**columns)).sample.expression
    assert (expression.symbols or expression.genes) == list(HUMAN.index)
    assert (expression.ids, expression.cells) == (IDS, list(HUMAN.columns))


@pytest.mark.parametrize(
    "columns",
    [
        {"chrom": [1] * 50 + [23] * 50, "chrompos": range(1, 101), "abspos": range(100)},
        {
            "abspos": range(100),
            "chromosome_name": [1] * 50 + [23] * 50,
            "start_position": range(1, 101),
            "end_position": range(1, 101),
            "ensembl_gene_id": IDS,
            "hgnc_symbol": HUMAN.index,
            "band": "p36",
        },
    ],
    ids=["bins", "genes"],
)
def test_copykats_profiles(read, columns):
    profiles = read(cnv_profiles=described(**columns)).sample.assays["cnv_profiles"]
    assert profiles.cells == list(HUMAN.columns)
    assert chromosomes(profiles.loci) == ["chr1"] * 50 + ["chrX"] * 50
    assert profiles.loci.start.tolist() == list(range(1, 101))


@pytest.mark.parametrize("name", ["__no_feature", "X__ambiguous", "--not-aligned", "N_unmapped"])
def test_the_counters_summaries_are_no_genes(read, name):
    frame = pd.concat([HUMAN[:5], HUMAN[:1].set_axis([name]) + 9000, HUMAN[5:]])
    expression = read(expression=tsv(frame)).sample.expression
    assert expression.genes == list(HUMAN.index)
    np.testing.assert_array_equal(expression.counts.toarray(), HUMAN.T)


def test_gene_sets_may_use_other_symbols_than_the_matrix(read):
    sets = "A\turl\tMARCH1\tH2AZ1\tH2AFZ\tEGFR\n"
    sample = read(expression=table("MARCHF1", "H2AFZ"), gene_sets=sets).sample
    assert sample.gene_sets == {"A": ["MARCHF1", "H2AFZ", "EGFR"]}
