from unittest.mock import patch

from tests.support.objects import policy
from webhook.documents import Document
from webhook.expr.tree import Node
from webhook.policy.compile import compile_policies


def test_a_variable_does_not_have_all_the_earlier_ones_read_again():
    variables = [{"name": f"v{number}", "expression": "object.kind"} for number in range(100)]
    with patch.object(Node, "field_names", autospec=True, side_effect=Node.field_names) as read:
        compile_policies(Document(policy("p", ["Pod"], "v0", variables=variables), "p.yaml"))
    assert read.call_count < 5 * len(variables)
