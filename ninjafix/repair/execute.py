"""Carries out automatic remedies by changing how the next attempt will build."""

from dataclasses import replace

from ninjafix.failures.common.build_context import BuildContext
from ninjafix.model.remedies import EditCommands, InstallToolchain, LimitJobs, Rebuild, Remedy


def execute(remedy: Remedy, context: BuildContext) -> BuildContext:
    """Return the context with the remedy applied, or the same object if nothing changes.

    `ClearLock` and a plain `Rebuild` change nothing here: every attempt locks and builds.
    """
    if isinstance(remedy, EditCommands):
        policy = context.automatic_policy.then(remedy.policy)
        is_new = policy != context.automatic_policy
        return replace(context, automatic_policy=policy) if is_new else context
    if isinstance(remedy, Rebuild) and remedy.clean:
        return replace(context, clean=True)
    install = context.machine.invocation.download
    if isinstance(remedy, InstallToolchain) and install and install(remedy):
        context.machine.look_again()
        return replace(context)
    if isinstance(remedy, LimitJobs):
        return replace(context, jobs=remedy.jobs)
    return context
