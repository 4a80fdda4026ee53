"""A mock grader that crashes."""


def get_assert(output, context):
    raise TimeoutError("The judge did not answer.")
