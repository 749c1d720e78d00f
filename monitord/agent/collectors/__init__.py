"""The agent's features, a collector for each source. Absent hardware gives no features; a failed read raises."""

from monitord.agent.collectors.clock import Clock
from monitord.agent.collectors.cpu import Cpu, Load
from monitord.agent.collectors.disks import Disks
from monitord.agent.collectors.edac import MemoryErrors
from monitord.agent.collectors.filesystems import Filesystems
from monitord.agent.collectors.kernel_tables import Conntrack, FileDescriptors, ProcessIds
from monitord.agent.collectors.memory import Memory
from monitord.agent.collectors.network import Bonds, Network
from monitord.agent.collectors.pressure import Pressure
from monitord.agent.collectors.raid import Raid
from monitord.agent.collectors.systemd import Systemd
from monitord.agent.collectors.tcp import ListenQueues, Retransmits
from monitord.agent.collectors.thermal import Throttling
from monitord.agent.collectors.vmstat import Paging

# Those that may wait come last, so that the counters are read right after the sample's time is taken.
BUILT_IN = (
    Cpu,
    Load,
    Pressure,
    Memory,
    Paging,
    Disks,
    Network,
    Retransmits,
    ListenQueues,
    FileDescriptors,
    Conntrack,
    ProcessIds,
    Bonds,
    Raid,
    MemoryErrors,
    Throttling,
    Clock,
    Filesystems,
    Systemd,
)
