import numpy as np
import pytest
from numpy.testing import assert_array_equal

import lifestream
from lifestream import Soup, Soups
from lifestream._messages import parse_around
from lifestream._proto import SimulateBatchResponse
from reference import history, random_boards

RULES = ["B3/S23", "B36/S23", "B2/S", "B0/S8", "B0123478/S01234678", "B017/S1"]


@pytest.mark.parametrize("topology", ["torus", "bounded"])
@pytest.mark.parametrize("shape", [(32, 32), (7, 13), (3, 70)])
def test_every_output_equals_numpys(life, topology, shape):
    boards, rules = random_boards(30, *shape), RULES * 5
    expected = np.array([history(b, 10, r, topology) for b, r in zip(boards, rules, strict=True)])

    def run(**options):
        return life.batch(boards, 10, rule=rules, topology=topology, **options)

    assert_array_equal(run(), expected, strict=True)
    assert_array_equal(run(output="packed"), np.packbits(expected, axis=-1))
    assert_array_equal(run(output="populations"), expected.sum((2, 3)))
    assert_array_equal(run(stride=4), expected[:, [0, 4, 8, 10]])
    assert_array_equal(run(last_only=True), expected[:, -1:])


def test_a_batch_larger_than_a_request_is_split(life):
    boards, soups, rules = random_boards(3000, 16, 16), Soups(3000, 9, 9, seed=5), RULES * 500
    with lifestream.local(flags=["--max-request-bytes", "16KiB"]) as small:
        for each in boards, soups:
            assert_array_equal(small.batch(each, 3, rule=rules), life.batch(each, 3, rule=rules))


def test_soup_i_has_the_seed_plus_i(life):
    last = life.batch(Soups(4, 20, 10, seed=7, density=0.3), 5)[3, -1]
    assert_array_equal(last, life.advance(Soup(20, 10, seed=10, density=0.3), 5).array)


@pytest.mark.parametrize("order", [[], [0, 1, 2], [2, 1, 0], [1, 0], [0, 2]])
def test_a_replys_fields_may_come_in_any_order(order):
    fields = [{"first_board": 2**40}, {"bits": bytes(range(200))}, {"populations": [300, 0]}]
    payload = b"".join(SimulateBatchResponse(**fields[i]).SerializeToString() for i in order)
    reply, bits = parse_around(SimulateBatchResponse, payload, "bits")
    reply.bits = bytes(bits)
    assert reply == SimulateBatchResponse.FromString(payload)


def test_no_boards_give_an_empty_array(life):
    assert life.batch(np.zeros((0, 4, 5)), 2).shape == (0, 3, 4, 5)


@pytest.mark.parametrize(
    ("boards", "options", "message"),
    [
        (np.zeros((4, 4)), {}, r"shape must be \(boards, height, width\)"),
        (np.full((1, 4, 4), 2, np.uint8), {}, "must be 0 or 1"),
        (np.zeros((3, 4, 4)), {"rule": RULES[:2]}, "2 rules for 3 boards"),
        (np.zeros((2, 4, 4)), {"rule": ["B3/S23:T4,4", "B3/S23"]}, "same grid"),
        (np.zeros((2, 4, 4)), {"output": "bits"}, "'bits' is none of"),
    ],
)
def test_bad_input_is_named(life, boards, options, message):
    with pytest.raises(ValueError, match=message):
        life.batch(boards, 1, **options)
