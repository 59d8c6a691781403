"""Score what is said of each clone against a simulation's truth."""

from collections import Counter

from caisc_engine.genome import chromosome_lengths

LEAST_SHARE = 0.25
FEWEST_CELLS = 30


def clone_names(cells, clone, labels):
    """The commonest label of each clone, by clone id."""
    counts = Counter((int(id), labels.get(cell)) for cell, id in zip(cells, clone, strict=True))
    return {id: label for (id, label), _ in counts.most_common()[::-1] if id}


def score_events(clones, names, truth):
    """Counts of true and of called events of a quarter chromosome or more, and of those matched.

    An event is matched if events of the same direction on the other side cover over half of it.
    """
    lengths, counts = chromosome_lengths("hg38"), Counter()
    known = {clone.name for clone in truth.clones}
    for clone in clones:
        if clone.size < FEWEST_CELLS:
            continue
        true = truth.events_of(names[clone.id]) if names[clone.id] in known else []
        for kind, events, others in (("true", true, clone.events), ("called", clone.events, true)):
            for event in events:
                if event.end - event.start >= LEAST_SHARE * lengths[event.chrom]:
                    counts[kind] += 1
                    counts[f"{kind} matched"] += cover(event, others) > 0.5
    return counts


def cover(event, others):
    alike = [
        other
        for other in others
        if (other.chrom, other.ratio > 1) == (event.chrom, event.ratio > 1)
    ]
    shared = (min(event.end, other.end) - max(event.start, other.start) for other in alike)
    return sum(max(0, each) for each in shared) / (event.end - event.start)


def tree_is_right(tree, names, truth):
    """Whether the tree groups the tumour clones exactly as the true tree does."""
    known = {clone.name for clone in truth.clones}
    if sorted(name for name in names.values() if name in known) != sorted(known):
        return False
    true = {
        frozenset(name for name in known if ancestor in truth.lineage(name))
        for ancestor in truth.clones
    }
    found = {frozenset(names[id] for id in node.clones) & known for node in tree.nodes}
    return {each for each in found if len(each) > 1} == {each for each in true if len(each) > 1}
