"""Rewrites of a graph. None changes an answer. The reader applies `constants` as it goes."""

from export.compiler.passes.dead_filters import remove_dead_filters
from export.compiler.passes.fusion import fuse_last_steps, fuse_pools
from export.compiler.passes.pads import fold_pads
from export.compiler.passes.selection import choose_kernels, trade_memory_for_speed
from export.compiler.passes.tables import drop_identities, fuse_tables, tabulate

ALL = (
    fold_pads,
    tabulate,
    fuse_tables,
    drop_identities,
    fuse_last_steps,
    remove_dead_filters,
    choose_kernels,
    fuse_pools,
    trade_memory_for_speed,
)
