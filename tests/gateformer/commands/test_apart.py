import os
import sys
from contextlib import redirect_stderr
from functools import partial

from gateformer.commands.apart import apart


def test_work_that_someone_waits_for_keeps_its_priority():
    assert apart("nice", partial(os.nice, 0), gently=False) == os.nice(0)


def test_a_jobs_remarks_stay_out_of_its_parents_log(capfd):
    with redirect_stderr(sys.stdout):
        apart("remark", partial(os.write, 2, b"a remark"))
    assert capfd.readouterr() == ("a remark", "")
