#include "engine/commands/slurm_allocation.h"

#include <fnmatch.h>
#include <string.h>

#include "common/macros.h"

/* The parts of a heterogeneous job each have their own copy of a variable, with a suffix. */
static const char *const patterns[] = {
    /* Which job and step it is */
    "SLURM_JOB_*", "SLURM_JOBID", "SLURM_STEP_*", "SLURM_STEPID", "SLURM_ARRAY_*", "SLURM_HET_*",
    "SLURM_PACK_*", "SLURM_*_HET_GROUP_*", "SLURM_*_PACK_GROUP_*", "SLURM_RESTART_COUNT",
    "SLURM_SUBMIT_*", "SLURM_CLUSTER_NAME", "SLURM_WORKING_CLUSTER", "SLURM_SCRIPT_CONTEXT",

    /* Its nodes and tasks */
    "SLURM_NNODES", "SLURM_NODE*", "SLURM_ARBITRARY_NODELIST", "SLURM_NPROCS", "SLURM_NTASKS*",
    "SLURM_TASKS_PER_NODE", "SLURM_TASK_PID", "SLURM_PROCID", "SLURM_LOCALID", "SLURM_GTIDS",
    "SLURM_DISTRIBUTION", "SLURM_DIST_*", "SLURM_TOPOLOGY_*", "SLURMD_*",

    /* Its resources */
    "SLURM_CPUS_*", "SLURM_CPU_*", "SLURM_THREADS_PER_CORE", "SLURM_MEM_*", "SLURM_GPUS*",
    "SLURM_GPU_*", "SLURM_SHARDS_*", "SLURM_TRES_*", "SLURM_NETWORK", "SLURM_RESV_PORTS",
    "SBATCH_MEM_BIND*", "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL",
    "ZE_AFFINITY_MASK",

    /* The options that it was made with */
    "SLURM_OVERCOMMIT", "SLURM_NO_KILL", "SLURM_HINT", "SLURM_EXPORT_ENV", "SLURM_GET_USER_ENV",
    "SLURM_CONTAINER*", "SLURM_PROFILE", "SLURM_ACCTG_FREQ", "SLURM_OPEN_MODE", "SLURM_LABELIO",
    "SLURM_STD*MODE", "SLURM_UNBUFFEREDIO", "SLURM_MPI_TYPE", "SLURM_OOM_KILL_STEP",
    "SLURM_PRIO_PROCESS", "SLURM_UMASK", "SLURM_RLIMIT_*", "SRUN_DEBUG", "_SLURM_SPANK_OPTION_*",

    /* The way to its srun */
    "SLURM_SRUN_*", "SLURM_LAUNCH_NODE_IPADDR", "SLURM_PTY_*", "SLURM_PMI2_*", "SLURM_PMIX*",
    "PMI_FD", "PMI_JOBID", "PMI_RANK", "PMI_SIZE", "PMIX_NAMESPACE", "PMIX_RANK", "PMIX_SERVER_*"};

static bool begins_with(ProtobufCBinaryData variable, const char *prefix) {
    return variable.len >= strlen(prefix) && memcmp(variable.data, prefix, strlen(prefix)) == 0;
}

bool slurm_is_in_allocation(const Pb__Caller *caller) {
    for (size_t i = 0; i < caller->n_environment; i++)
        if (begins_with(caller->environment[i], "SLURM_JOB_ID=") ||
            begins_with(caller->environment[i], "SLURM_JOBID="))
            return true;
    return false;
}

bool slurm_describes_allocation(const char *name) {
    for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
        if (fnmatch(patterns[i], name, 0) == 0)
            return true;
    return false;
}
