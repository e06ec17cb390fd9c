# Written by `ovda deploy`, which replaces this file. Apply it with `prefect deploy --all`.
%YAML 1.1
---
pull: []
deployments:
- name: adaptiope-product
  entrypoint: ovda.flows.adaptation.adapt
  parameters:
    source: adaptiope-product
    store: ~/ovda/store
    root: ~/ovda/data
  schedules:
  - cron: 0 2 * * *
    timezone: UTC
    active: false
  concurrency_limit:
    limit: 1
    collision_strategy: CANCEL_NEW
  work_pool:
    name: ovda
    work_queue_name:
    job_variables: {}
  tags:
  - ovda
- name: adaptiope-real
  entrypoint: ovda.flows.adaptation.adapt
  parameters:
    source: adaptiope-real
    store: ~/ovda/store
    root: ~/ovda/data
  schedules:
  - cron: 0 2 * * *
    timezone: UTC
    active: false
  concurrency_limit:
    limit: 1
    collision_strategy: CANCEL_NEW
  work_pool:
    name: ovda
    work_queue_name:
    job_variables: {}
  tags:
  - ovda
- name: adaptiope-synthetic
  entrypoint: ovda.flows.adaptation.adapt
  parameters:
    source: adaptiope-synthetic
    store: ~/ovda/store
    root: ~/ovda/data
  schedules:
  - cron: 0 2 * * *
    timezone: UTC
    active: false
  concurrency_limit:
    limit: 1
    collision_strategy: CANCEL_NEW
  work_pool:
    name: ovda
    work_queue_name:
    job_variables: {}
  tags:
  - ovda
- name: caltech101
  entrypoint: ovda.flows.adaptation.adapt
  parameters:
    source: caltech101
    store: ~/ovda/store
    root: ~/ovda/data
  schedules:
  - cron: 0 2 * * *
    timezone: UTC
    active: false
  concurrency_limit:
    limit: 1
    collision_strategy: CANCEL_NEW
  work_pool:
    name: ovda
    work_queue_name:
    job_variables: {}
  tags:
  - ovda
- name: caltech101-coop
  entrypoint: ovda.flows.adaptation.adapt
  parameters:
    source: caltech101-coop
    store: ~/ovda/store
    root: ~/ovda/data
  schedules:
  - cron: 0 2 * * *
    timezone: UTC
    active: false
  concurrency_limit:
    limit: 1
    collision_strategy: CANCEL_NEW
  work_pool:
    name: ovda
    work_queue_name:
    job_variables: {}
  tags:
  - ovda
- name: dtd
  entrypoint: ovda.flows.adaptation.adapt
  parameters:
    source: dtd
    store: ~/ovda/store
    root: ~/ovda/data
  schedules:
  - cron: 0 2 * * *
    timezone: UTC
    active: false
  concurrency_limit:
    limit: 1
    collision_strategy: CANCEL_NEW
  work_pool:
    name: ovda
    work_queue_name:
    job_variables: {}
  tags:
  - ovda
- name: dtd-coop
  entrypoint: ovda.flows.adaptation.adapt
  parameters:
    source: dtd-coop
    store: ~/ovda/store
    root: ~/ovda/data
  schedules:
  - cron: 0 2 * * *
    timezone: UTC
    active: false
  concurrency_limit:
    limit: 1
    collision_strategy: CANCEL_NEW
  work_pool:
    name: ovda
    work_queue_name:
    job_variables: {}
  tags:
  - ovda
- name: eurosat
  entrypoint: ovda.flows.adaptation.adapt
  parameters:
    source: eurosat
    store: ~/ovda/store
    root: ~/ovda/data
  schedules:
  - cron: 0 2 * * *
    timezone: UTC
    active: false
  concurrency_limit:
    limit: 1
    collision_strategy: CANCEL_NEW
  work_pool:
    name: ovda
    work_queue_name:
    job_variables: {}
  tags:
  - ovda
- name: eurosat-coop
  entrypoint: ovda.flows.adaptation.adapt
  parameters:
    source: eurosat-coop
    store: ~/ovda/store
    root: ~/ovda/data
  schedules:
  - cron: 0 2 * * *
    timezone: UTC
    active: false
  concurrency_limit:
    limit: 1
    collision_strategy: CANCEL_NEW
  work_pool:
    name: ovda
    work_queue_name:
    job_variables: {}
  tags:
  - ovda
- name: fgvc-aircraft
  entrypoint: ovda.flows.adaptation.adapt
  parameters:
    source: fgvc-aircraft
    store: ~/ovda/store
    root: ~/ovda/data
  schedules:
  - cron: 0 2 * * *
    timezone: UTC
    active: false
  concurrency_limit:
    limit: 1
    collision_strategy: CANCEL_NEW
  work_pool:
    name: ovda
    work_queue_name:
    job_variables: {}
  tags:
  - ovda
- name: flowers102
  entrypoint: ovda.flows.adaptation.adapt
  parameters:
    source: flowers102
    store: ~/ovda/store
    root: ~/ovda/data
  schedules:
  - cron: 0 2 * * *
    timezone: UTC
    active: false
  concurrency_limit:
    limit: 1
    collision_strategy: CANCEL_NEW
  work_pool:
    name: ovda
    work_queue_name:
    job_variables: {}
  tags:
  - ovda
- name: flowers102-coop
  entrypoint: ovda.flows.adaptation.adapt
  parameters:
    source: flowers102-coop
    store: ~/ovda/store
    root: ~/ovda/data
  schedules:
  - cron: 0 2 * * *
    timezone: UTC
    active: false
  concurrency_limit:
    limit: 1
    collision_strategy: CANCEL_NEW
  work_pool:
    name: ovda
    work_queue_name:
    job_variables: {}
  tags:
  - ovda
- name: food101
  entrypoint: ovda.flows.adaptation.adapt
  parameters:
    source: food101
    store: ~/ovda/store
    root: ~/ovda/data
  schedules:
  - cron: 0 2 * * *
    timezone: UTC
    active: false
  concurrency_limit:
    limit: 1
    collision_strategy: CANCEL_NEW
  work_pool:
    name: ovda
    work_queue_name:
    job_variables: {}
  tags:
  - ovda
- name: food101-coop
  entrypoint: ovda.flows.adaptation.adapt
  parameters:
    source: food101-coop
    store: ~/ovda/store
    root: ~/ovda/data
  schedules:
  - cron: 0 2 * * *
    timezone: UTC
    active: false
  concurrency_limit:
    limit: 1
    collision_strategy: CANCEL_NEW
  work_pool:
    name: ovda
    work_queue_name:
    job_variables: {}
  tags:
  - ovda
- name: gtsrb
  entrypoint: ovda.flows.adaptation.adapt
  parameters:
    source: gtsrb
    store: ~/ovda/store
    root: ~/ovda/data
  schedules:
  - cron: 0 2 * * *
    timezone: UTC
    active: false
  concurrency_limit:
    limit: 1
    collision_strategy: CANCEL_NEW
  work_pool:
    name: ovda
    work_queue_name:
    job_variables: {}
  tags:
  - ovda
- name: imagenet
  entrypoint: ovda.flows.adaptation.adapt
  parameters:
    source: imagenet
    store: ~/ovda/store
    root: ~/ovda/data
  schedules:
  - cron: 0 2 * * *
    timezone: UTC
    active: false
  concurrency_limit:
    limit: 1
    collision_strategy: CANCEL_NEW
  work_pool:
    name: ovda
    work_queue_name:
    job_variables: {}
  tags:
  - ovda
- name: office-home-art
  entrypoint: ovda.flows.adaptation.adapt
  parameters:
    source: office-home-art
    store: ~/ovda/store
    root: ~/ovda/data
  schedules:
  - cron: 0 2 * * *
    timezone: UTC
    active: false
  concurrency_limit:
    limit: 1
    collision_strategy: CANCEL_NEW
  work_pool:
    name: ovda
    work_queue_name:
    job_variables: {}
  tags:
  - ovda
- name: office-home-clipart
  entrypoint: ovda.flows.adaptation.adapt
  parameters:
    source: office-home-clipart
    store: ~/ovda/store
    root: ~/ovda/data
  schedules:
  - cron: 0 2 * * *
    timezone: UTC
    active: false
  concurrency_limit:
    limit: 1
    collision_strategy: CANCEL_NEW
  work_pool:
    name: ovda
    work_queue_name:
    job_variables: {}
  tags:
  - ovda
- name: office-home-product
  entrypoint: ovda.flows.adaptation.adapt
  parameters:
    source: office-home-product
    store: ~/ovda/store
    root: ~/ovda/data
  schedules:
  - cron: 0 2 * * *
    timezone: UTC
    active: false
  concurrency_limit:
    limit: 1
    collision_strategy: CANCEL_NEW
  work_pool:
    name: ovda
    work_queue_name:
    job_variables: {}
  tags:
  - ovda
- name: office-home-real
  entrypoint: ovda.flows.adaptation.adapt
  parameters:
    source: office-home-real
    store: ~/ovda/store
    root: ~/ovda/data
  schedules:
  - cron: 0 2 * * *
    timezone: UTC
    active: false
  concurrency_limit:
    limit: 1
    collision_strategy: CANCEL_NEW
  work_pool:
    name: ovda
    work_queue_name:
    job_variables: {}
  tags:
  - ovda
- name: office31-amazon
  entrypoint: ovda.flows.adaptation.adapt
  parameters:
    source: office31-amazon
    store: ~/ovda/store
    root: ~/ovda/data
  schedules:
  - cron: 0 2 * * *
    timezone: UTC
    active: false
  concurrency_limit:
    limit: 1
    collision_strategy: CANCEL_NEW
  work_pool:
    name: ovda
    work_queue_name:
    job_variables: {}
  tags:
  - ovda
- name: office31-dslr
  entrypoint: ovda.flows.adaptation.adapt
  parameters:
    source: office31-dslr
    store: ~/ovda/store
    root: ~/ovda/data
  schedules:
  - cron: 0 2 * * *
    timezone: UTC
    active: false
  concurrency_limit:
    limit: 1
    collision_strategy: CANCEL_NEW
  work_pool:
    name: ovda
    work_queue_name:
    job_variables: {}
  tags:
  - ovda
- name: office31-synthetic
  entrypoint: ovda.flows.adaptation.adapt
  parameters:
    source: office31-synthetic
    store: ~/ovda/store
    root: ~/ovda/data
  schedules:
  - cron: 0 2 * * *
    timezone: UTC
    active: false
  concurrency_limit:
    limit: 1
    collision_strategy: CANCEL_NEW
  work_pool:
    name: ovda
    work_queue_name:
    job_variables: {}
  tags:
  - ovda
- name: office31-webcam
  entrypoint: ovda.flows.adaptation.adapt
  parameters:
    source: office31-webcam
    store: ~/ovda/store
    root: ~/ovda/data
  schedules:
  - cron: 0 2 * * *
    timezone: UTC
    active: false
  concurrency_limit:
    limit: 1
    collision_strategy: CANCEL_NEW
  work_pool:
    name: ovda
    work_queue_name:
    job_variables: {}
  tags:
  - ovda
- name: oxford-pets
  entrypoint: ovda.flows.adaptation.adapt
  parameters:
    source: oxford-pets
    store: ~/ovda/store
    root: ~/ovda/data
  schedules:
  - cron: 0 2 * * *
    timezone: UTC
    active: false
  concurrency_limit:
    limit: 1
    collision_strategy: CANCEL_NEW
  work_pool:
    name: ovda
    work_queue_name:
    job_variables: {}
  tags:
  - ovda
- name: oxford-pets-coop
  entrypoint: ovda.flows.adaptation.adapt
  parameters:
    source: oxford-pets-coop
    store: ~/ovda/store
    root: ~/ovda/data
  schedules:
  - cron: 0 2 * * *
    timezone: UTC
    active: false
  concurrency_limit:
    limit: 1
    collision_strategy: CANCEL_NEW
  work_pool:
    name: ovda
    work_queue_name:
    job_variables: {}
  tags:
  - ovda
- name: stanford-cars
  entrypoint: ovda.flows.adaptation.adapt
  parameters:
    source: stanford-cars
    store: ~/ovda/store
    root: ~/ovda/data
  schedules:
  - cron: 0 2 * * *
    timezone: UTC
    active: false
  concurrency_limit:
    limit: 1
    collision_strategy: CANCEL_NEW
  work_pool:
    name: ovda
    work_queue_name:
    job_variables: {}
  tags:
  - ovda
- name: stanford-cars-coop
  entrypoint: ovda.flows.adaptation.adapt
  parameters:
    source: stanford-cars-coop
    store: ~/ovda/store
    root: ~/ovda/data
  schedules:
  - cron: 0 2 * * *
    timezone: UTC
    active: false
  concurrency_limit:
    limit: 1
    collision_strategy: CANCEL_NEW
  work_pool:
    name: ovda
    work_queue_name:
    job_variables: {}
  tags:
  - ovda
- name: sun397
  entrypoint: ovda.flows.adaptation.adapt
  parameters:
    source: sun397
    store: ~/ovda/store
    root: ~/ovda/data
  schedules:
  - cron: 0 2 * * *
    timezone: UTC
    active: false
  concurrency_limit:
    limit: 1
    collision_strategy: CANCEL_NEW
  work_pool:
    name: ovda
    work_queue_name:
    job_variables: {}
  tags:
  - ovda
- name: sun397-coop
  entrypoint: ovda.flows.adaptation.adapt
  parameters:
    source: sun397-coop
    store: ~/ovda/store
    root: ~/ovda/data
  schedules:
  - cron: 0 2 * * *
    timezone: UTC
    active: false
  concurrency_limit:
    limit: 1
    collision_strategy: CANCEL_NEW
  work_pool:
    name: ovda
    work_queue_name:
    job_variables: {}
  tags:
  - ovda
- name: ucf101
  entrypoint: ovda.flows.adaptation.adapt
  parameters:
    source: ucf101
    store: ~/ovda/store
    root: ~/ovda/data
  schedules:
  - cron: 0 2 * * *
    timezone: UTC
    active: false
  concurrency_limit:
    limit: 1
    collision_strategy: CANCEL_NEW
  work_pool:
    name: ovda
    work_queue_name:
    job_variables: {}
  tags:
  - ovda
- name: ucf101-coop
  entrypoint: ovda.flows.adaptation.adapt
  parameters:
    source: ucf101-coop
    store: ~/ovda/store
    root: ~/ovda/data
  schedules:
  - cron: 0 2 * * *
    timezone: UTC
    active: false
  concurrency_limit:
    limit: 1
    collision_strategy: CANCEL_NEW
  work_pool:
    name: ovda
    work_queue_name:
    job_variables: {}
  tags:
  - ovda
- name: visda-real
  entrypoint: ovda.flows.adaptation.adapt
  parameters:
    source: visda-real
    store: ~/ovda/store
    root: ~/ovda/data
  schedules:
  - cron: 0 2 * * *
    timezone: UTC
    active: false
  concurrency_limit:
    limit: 1
    collision_strategy: CANCEL_NEW
  work_pool:
    name: ovda
    work_queue_name:
    job_variables: {}
  tags:
  - ovda
- name: visda-synthetic
  entrypoint: ovda.flows.adaptation.adapt
  parameters:
    source: visda-synthetic
    store: ~/ovda/store
    root: ~/ovda/data
  schedules:
  - cron: 0 2 * * *
    timezone: UTC
    active: false
  concurrency_limit:
    limit: 1
    collision_strategy: CANCEL_NEW
  work_pool:
    name: ovda
    work_queue_name:
    job_variables: {}
  tags:
  - ovda
