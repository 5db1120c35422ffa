# Two GPUs on one machine. Add --num_processes N to the launcher for another number:
#   accelerate launch --config_file accelerate_config.yaml run_aes.py --recipe paper --prompt 1
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_machines: 1
num_processes: 2
machine_rank: 0
gpu_ids: all
mixed_precision: "no"  # run_aes.py's --precision sets it, for the encoder alone
use_cpu: false
