from hypothesis import given
from hypothesis import strategies as st

from training.data.id_lists import IdLists

IDS = st.text("Né0-1", min_size=1, max_size=2)


@given(st.lists(IDS, min_size=1, unique=True), st.data())
def test_lists_are_what_a_dict_gives_and_the_first_unknown_id_is_named(known, data):
    number_of = {id_: number for number, id_ in enumerate(known)}
    column, expected = IdLists(number_of), []
    chunks = st.lists(st.lists(st.lists(st.sampled_from(known)) | st.lists(IDS), max_size=4))
    for chunk in data.draw(chunks):
        unknown = [(n, id_) for n, ids in enumerate(chunk) for id_ in ids if id_ not in number_of]
        assert column.extend([" ".join(ids) for ids in chunk]) == next(iter(unknown), None)
        expected += [] if unknown else [[number_of[id_] for id_ in ids] for ids in chunk]
    ragged = column.ragged()
    assert [ragged[n].tolist() for n in range(len(ragged.starts))] == expected
