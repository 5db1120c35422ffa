"""What each field of `TrainingArguments` does here: it affects the results, affects only the process, or is refused."""

AFFECT_RESULTS = {
    *("per_device_train_batch_size", "gradient_accumulation_steps", "num_train_epochs", "max_steps"),
    *("learning_rate", "lr_scheduler_type", "lr_scheduler_kwargs", "warmup_steps", "max_grad_norm"),
    *("optim", "optim_args", "weight_decay", "adam_beta1", "adam_beta2", "adam_epsilon"),
    *("eval_strategy", "eval_steps", "metric_for_best_model", "greater_is_better"),
    *("dataloader_drop_last", "tf32"),
}

AFFECT_PROCESS = {
    *("use_cpu", "full_determinism", "local_rank"),
    *("per_device_eval_batch_size", "skip_memory_metrics", "load_best_model_at_end"),
    *("activation_checkpointing", "activation_checkpointing_kwargs"),
    *("gradient_checkpointing", "gradient_checkpointing_kwargs"),
    *("logging_strategy", "logging_steps", "logging_first_step", "logging_nan_inf_filter", "log_on_each_node"),
    *("log_level", "log_level_replica", "disable_tqdm", "report_to", "run_name", "project"),
    *("trackio_space_id", "trackio_bucket_id", "trackio_static_space_id"),
    *("save_strategy", "save_steps", "save_total_limit"),
    *("ddp_find_unused_parameters", "ddp_bucket_cap_mb", "ddp_broadcast_buffers", "ddp_backend", "ddp_timeout"),
}

_REFUSALS = {
    "`precision` sets the encoder's precision, and the head stays fp32": "bf16_full_eval fp16_full_eval",
    "the loss is a regression on one mark for each essay": (
        "label_smoothing_factor average_tokens_across_devices label_names"
    ),
    "length predicts score, so each batch is drawn at random and sorted only inside itself": (
        "train_sampling_strategy length_column_name"
    ),
    "essays are tokenised once and held in memory, with no data loader to tune": (
        "dataloader_num_workers dataloader_pin_memory dataloader_persistent_workers dataloader_prefetch_factor "
        "dataloader_multiprocessing_context dataloader_in_order remove_unused_columns accelerator_config"
    ),
    "micro-batches already bound memory without changing the batch": "auto_find_batch_size torch_empty_cache_steps",
    "micro-batches differ in shape and number from step to step": (
        "torch_compile torch_compile_backend torch_compile_mode ddp_static_graph include_num_input_tokens_seen"
    ),
    "each validation scores every validation essay, and competes to be the saved model": (
        "prediction_loss_only eval_on_start eval_delay eval_do_concat_batches eval_use_gather_object "
        "eval_accumulation_steps include_for_metrics batch_eval_metrics"
    ),
    "a run resumes exactly, from its own folder, when its command is repeated": (
        "resume_from_checkpoint save_only_model ignore_data_skip restore_callback_states_from_checkpoint "
        "enable_jit_checkpoint save_on_each_node"
    ),
    "only the finished model is uploaded": "hub_strategy hub_always_push",
    "each process holds the whole model": "fsdp fsdp_config deepspeed parallelism_config",
    "it serves generative language models": (
        "use_liger_kernel liger_kernel_config use_cache neftune_noise_alpha optim_target_modules"
    ),
    "its hooks cannot follow micro-batches; a diverged run is reported without it": "debug",
}
REFUSED = {name: reason for reason, names in _REFUSALS.items() for name in names.split()}

# Settings that work, but for one value.
REFUSED_VALUES: dict[tuple[str, object], str] = {
    ("eval_strategy", "no"): "the saved model is chosen by validation",
    ("save_strategy", "no"): "the best epoch is kept as a checkpoint; checkpoints are removed at the end",
    ("load_best_model_at_end", False): "the best epoch is always the one that is tested and saved",
}

METRICS_FOR_BEST_MODEL = {
    **dict.fromkeys(("qwk", "exact_agreement", "adjacent_agreement", "pearson"), True),
    **dict.fromkeys(("rmse", "loss"), False),
}
