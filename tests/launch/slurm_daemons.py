"""Runs Debian's Slurm on a test's own hosts, from where tools/unpack_packages.sh has put it."""

import subprocess
from pathlib import Path

from real_jobs import until

ROOT = Path(__file__).parents[2] / "build/slurm/usr"

# Nothing outside the cluster's namespaces can reach it, so it needs no authentication.
CONFIGURATION = """
ClusterName=test
SlurmctldHost=a
SlurmUser=root
AuthType=auth/none
CredType=cred/none
PluginDir={plugins}
PlugStackConfig={folder}/plugstack.conf
MailProg=/bin/true
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/slurmd-%n.log
TmpFS={folder}/spool-%n
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
SlurmdParameters=config_overrides
NodeName={nodes} CPUs=16
PartitionName=all Nodes=ALL Default=YES
"""


def start_slurm(cluster):
    """The daemons end when the cluster is closed."""
    (plugins,) = ROOT.glob("lib/*/slurm-wlm")
    folder = cluster.folder
    nodes = ",".join(host.name for host in cluster.hosts)
    configuration = folder / "slurm.conf"
    configuration.write_text(CONFIGURATION.format(plugins=plugins, folder=folder, nodes=nodes))
    cluster.env |= {
        "SLURM_CONF": str(configuration),
        "LD_LIBRARY_PATH": str(plugins),
        "PATH": f"{ROOT / 'bin'}:{cluster.env['PATH']}",
    }
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    place = {"folder": folder, "env": cluster.env}
    first = cluster.hosts[0]

    def states():
        asked = first.start("sinfo", "-hNo%t", **place, stdout=subprocess.PIPE, text=True)
        return asked.communicate()[0].split()

    def logs():
        return "\n".join(log.read_text() for log in folder.glob("*.log"))

    first.start(ROOT / "sbin/slurmctld-wlm", "-D", **place, **quiet)
    until(lambda: "Running as primary" in logs(), logs)
    for host in cluster.hosts:
        stepd = ROOT / "sbin/slurmstepd-wlm"
        host.start(ROOT / "sbin/slurmd-wlm", "-D", "-N", host.name, "-d", stepd, **place, **quiet)
    until(lambda: states() == ["idle"] * len(cluster.hosts), logs)
    cluster.residents = cluster.processes()
