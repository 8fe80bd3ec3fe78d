from support.opinfo import check_opinfo, opinfo_cases


@opinfo_cases(["add", "sub", "mul"])
def test_opinfo(op, dtype):
    check_opinfo(op, dtype)
