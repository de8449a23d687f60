from tests.policy.deciding import compiled, decide_on, deployment, document

judge = decide_on
__all__ = ["compiled", "deployment", "document", "judge"]
