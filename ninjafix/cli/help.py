"""Help that puts the everyday options first, and the policy's apart."""

from __future__ import annotations

import click

from ninjafix.cli.options import POLICY_NAMES

_EVERYDAY = ("download", "gpu", "packages", "fast", "dry_run", "yes", "python")


class GroupedCommand(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = (each for each in self.get_params(ctx) if isinstance(each, click.Option))
        rows = {each.name or "": each.get_help_record(ctx) for each in options}
        groups = {
            "Options": _EVERYDAY,
            "More options": [name for name in rows if name not in (*_EVERYDAY, *POLICY_NAMES)],
            "Policy (chosen for you, unless you give it)": [
                name for name in POLICY_NAMES if name not in _EVERYDAY
            ],
        }
        for title, names in groups.items():
            with formatter.section(title):
                formatter.write_dl(list(filter(None, map(rows.get, names))))
