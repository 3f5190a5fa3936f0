import numpy as np
import pandas as pd
import pytest

from bayescmp.analysis.costs import cost_matrix, decide, read_costs
from bayescmp.analysis.metrics import score
from bayescmp.errors import UserError

CLASSES, MATRIX = ["ham", "spam"], [[0, 9.5], [1, 0]]


def test_a_costly_mistake_moves_the_threshold():
    log_prob = np.log([[0.6, 0.4], [0.11, 0.89], [0.09, 0.91]])
    assert decide(log_prob).tolist() == [0, 1, 1]
    assert decide(log_prob, np.array([[0, 9], [1, 0]])).tolist() == [0, 0, 1]


def test_risk_under_zero_one_loss_is_the_error_rate(predictions):
    means = score(predictions(), 1 - np.eye(3)).set_index("metric")["mean"]
    assert means["risk"] == pytest.approx(1 - means["accuracy"])


@pytest.mark.parametrize(
    "content",
    [
        b",ham,spam\nham,0,9.5\nspam,1,0\n",
        b"\xef\xbb\xbftrue;Spam; HAM\r\nspam ;0;1\r\nham;9,5;0\r\n\r\n",
        b"true\tham\tspam\nham\t\t9.5\nspam\t1\t\n",
        b"true,ham,spam,\nham,0,9.5,\nspam,1,0,\n",
        b"true,ham,spam\nham,-,9.5\nspam,1,-\n",
        "x,ham,spam\nham,0,9.5\nspam,1,0\n".encode("utf-16"),
    ],
)
def test_a_cost_file_as_people_save_it_gives_the_clean_matrix(tmp_path, content):
    (path := tmp_path / "costs.csv").write_bytes(content)
    assert cost_matrix(read_costs(path), CLASSES).tolist() == MATRIX


def test_numbered_classes_are_matched_by_value(tmp_path):
    (path := tmp_path / "costs.csv").write_text(",0,1\n0,0,9.5\n1,1,0\n")
    assert cost_matrix(read_costs(path), [0, 1]).tolist() == MATRIX
    assert cost_matrix(pd.DataFrame(MATRIX), [0, 1]).tolist() == MATRIX


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("0,9\n1,0\n", "first column"),
        ("ham,spam\n0,9\n1,0\n", "first column"),
        (",ham,spam\nham,0,9\nham,1,0\n", "first column"),
        (",ham,spam\nham,0,lots\nspam,1,0\n", "lots"),
        (",ham,spam\nham,0,\nspam,1,0\n", "'ham' taken for 'spam'"),
        (",ham,spm\nham,0,9\nspm,1,0\n", "Did you mean 'spam'"),
    ],
)
def test_an_unclear_cost_file_is_refused(tmp_path, content, cause):
    (path := tmp_path / "costs.csv").write_text(content)
    with pytest.raises(UserError, match=cause):
        cost_matrix(read_costs(path), CLASSES)


@pytest.mark.parametrize(
    ("costs", "cause"),
    [
        (MATRIX, "true class"),
        ({"ham": {"spam": np.inf}, "spam": {"ham": 1}}, "finite"),
        ({"ham": {"spam": 1, "Spam": 2}, "spam": {"ham": 1}}, "twice"),
    ],
)
def test_unclear_costs_are_refused(costs, cause):
    with pytest.raises(UserError, match=cause):
        cost_matrix(costs, CLASSES)
