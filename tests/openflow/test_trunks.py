from hypothesis import given
from hypothesis import strategies as st

from floodward.openflow.trunks import Tree
from floodward.state import Place

SWITCHES = st.integers(1, 6)


def cabled(pairs):
    links = {}
    for number, pair in enumerate(pairs):
        near, far = (Place(switch, 2 * number + side, "", "") for side, switch in enumerate(pair))
        links |= {near: far, far: near}
    return links


def path(tree, links, start, goal):
    switches = [start]
    while switches[-1] != goal:
        end = Place(switches[-1], tree.toward(switches[-1], goal), "", "")
        assert end in tree.ends
        assert links[end].switch not in switches
        switches.append(links[end].switch)
    return switches


@given(st.lists(st.tuples(SWITCHES, SWITCHES), max_size=10), st.sets(SWITCHES))
def test_a_tree_joins_all_switches_and_has_no_loop(more, shunned):
    links = cabled([*more, *((switch, switch + 1) for switch in range(1, 6))])
    tree = Tree(links, shunned)
    assert len(tree.ends) == 2 * 5
    assert all(path(tree, links, start, goal) for start in range(1, 7) for goal in range(1, 7))


def test_a_tree_avoids_a_shunned_switch():
    links = cabled([(1, 2), (2, 3), (3, 1)])
    assert path(Tree(links), links, 2, 3) == [2, 1, 3]
    assert path(Tree(links, {1}), links, 2, 3) == [2, 3]
