"""Turns a skipped test into a failed one, so that CI cannot pass by lacking what its tests need."""

import pytest


def add_options(parser):
    parser.addoption("--fail-skips", action="store_true", help="fail a test that is skipped")
    parser.addoption(
        "--may-skip",
        action="append",
        default=[],
        metavar="TEXT",
        help="with --fail-skips, spare a test whose path starts with this, or whose reason holds it",
    )


class FailSkips:
    def __init__(self, allowed):
        self.allowed = allowed

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self):
        return self.judged((yield))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_make_collect_report(self):
        return self.judged((yield))

    def judged(self, report):
        if report.skipped and not hasattr(report, "wasxfail"):
            *_, reason = report.longrepr
            if not any(report.nodeid.startswith(text) or text in reason for text in self.allowed):
                report.outcome = "failed"
                report.longrepr = f"This test is meant to run here. {reason}"
        return report


def install(config):
    if config.getoption("fail_skips"):
        config.pluginmanager.register(FailSkips(config.getoption("may_skip")))
