# The entry of `studies` to run, or `paper` for all of the paper's and then its PDF.
study: demo
# The studies that the paper reports.
paper: [isic2019, ham10000, bloodmnist, busi, brain_mri]
# The headline token budget, in (0, 1]. Changing it retrains nothing.
budget: 0.3
# The budgets that every method is evaluated at. Under `paper`, baselines also train on them.
budgets: [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0]
# One training run per method and seed. Single-run tables show the first. A study can have its own.
seeds: [42, 43, 44]

# A folder or base URL that holds some or all of the downloads, under their official file names.
mirror: null
# Accept a mirror's files whose checksum is not the official one. Every table and figure then says so.
allow_unofficial: false
# Where downloads, features and models are cached. Checkouts can share one.
store: .store

# Where and how the numbers are computed. All three change results slightly.
compute:
  # auto, cpu or cuda. auto takes an NVIDIA GPU if torch can use it; see docs/performance.md.
  device: auto
  # auto, fp32 or bf16. auto takes bf16 if the device has it in hardware. A study can have its own.
  precision: auto
  # Threads per job, whatever --cores is. One thread and many jobs is the most efficient.
  threads: 1

# The backbone's cached output.
features:
  # Augmented views per image, beside the plain one. Each takes as much time and disk again.
  views: 0
  # Local contrast's neighbours: raster (previous and next token, as in the paper) or grid.
  neighbours: raster

# AdamW, for every method.
train:
  # The learning rate, before any decay.
  lr: 0.001
  # Decoupled weight decay.
  weight_decay: 1.0e-05
  # Images per step.
  batch_size: 64
  # The gradient's norm is clipped to this.
  max_gradient_norm: 1.0

# LATS's losses and budget curriculum. Under `strict`, every method follows the curriculum.
lats:
  # Weight of the cross-entropy between scores and lesion mask.
  mask_weight: 0.1
  # Weight of the cosine between different images' scores.
  diversity_weight: 0.05
  # Weight of the squared error between scores and class-token attention.
  teacher_weight: 0.1
  # The training budget of the first epoch, and of lats_fixed_budget throughout.
  first_budget: 0.5
  # The training budget once the curriculum has ended.
  last_budget: 0.25
  # The share of the epochs over which the budget falls.
  curriculum_share: 0.4

# How Spatial-ToMe's priors are chosen: by log-loss on validation images.
priors:
  # The share of tokens left while they are compared.
  keep: 0.3
  # At most this many validation images are used.
  images: 400
  # The settings tried; docs/accelerate.md has the formula. What an entry leaves out is 0, or for
  # sigma 0.2. A study that does not tune gives each method the first that suits it.
  candidates:
    - {sigma: 0.2, spatial_weight: 0.2}
    - {sigma: 0.2, spatial_weight: 0.5}
    - {sigma: 0.1, spatial_weight: 0.2}
    - {sigma: 0.1, spatial_weight: 0.5}
    - {sigma: 0.4, spatial_weight: 0.5}
    - {sigma: 0.4, spatial_weight: 2.0}
    - {sigma: 0.2, spatial_weight: 2.0}
    - {attention_weight: 0.1, attention_from: 0.5}
    - {attention_weight: 0.2}
    - {sigma: 0.2, spatial_weight: 0.2, attention_weight: 0.2}
    - {sigma: 0.2, spatial_weight: 0.2, attention_weight: 0.1, attention_from: 0.5}
    - {sigma: 0.2, spatial_weight: 0.5, attention_weight: 0.3, attention_from: 0.5}

# What belongs to one data set. Each key is explained where it first appears.
studies:
  demo:
    # Names the data in captions.
    title: Demo
    # About how long it takes on one core. A run says so before it starts.
    core_hours: 0.05
    # Generate this many images, in place of `sources`.
    synthetic_images: 120
    # A timm name, a Hugging Face repository or a local folder.
    backbone: facebook/dinov2-small
    # The repository's commit.
    revision: ed25f3a31f01632728cabb09d1542f84ab7b0056
    # docs/accelerate.md has `backbone_args` for timm, and `keep_head` and `head_classes` for a
    # classifier that you trained.
    # Images are resized whole to this many pixels a side.
    image_size: 224
    # Images per extraction job.
    shard_size: 60
    # Passes over the training images.
    epochs:
      # For LATS, and under `strict` for every method after the backbone.
      lats: 20
      # For the other methods under `paper`.
      baselines: 30
      # For the linear classifiers of the methods inside the backbone.
      probe: 30
    # Under `strict`, images per step, in place of train.batch_size.
    batch_size: 8
    # Under `strict`, epochs are lengthened until every method has had this many optimiser steps.
    # By default 1000.
    min_steps: 0
    # An L2 penalty on the linear classifiers, which otherwise overfit small data.
    probe_penalty: 100
    # Under `strict`, what picks the checkpoint on validation images: log_loss, or accuracy.
    # The linear classifiers always go by log-loss.
    checkpoint: log_loss
    # Under `strict`, a mask that is not empty marks at least its most covered patch.
    small_lesions: true
    # paper (split by image, as published), strict (split by lesion, with a test set) or both.
    # The methods inside the backbone always follow strict.
    protocols: [strict]
    # Registered names, or file.py:Class for your own.
    methods: [no_pruning, random, norm, tome_post, attention_entropy, local_contrast,
              lats, lats_mask_free, centre, oracle, tome, spatial_tome, downscale]
    # For the methods inside the backbone: the shares of patch tokens left after the last block.
    # lats_early adds a few coarse tokens to these.
    keeps: [0.3]
    # Whether to search `priors` for this data.
    tune_priors: false

  isic2019:
    title: ISIC 2019
    # This takes the place of the top-level one, as `seeds` would.
    precision: bf16
    core_hours: 8
    # Each is official:<file name> for a download, or the path of your own file.
    sources:
      # A folder or zip, a list of them, or a MedMNIST npz. Without `labels`, folders name classes.
      # docs/own-data.md has the other keys, such as `columns`, `layout` and `resplit`.
      images: official:ISIC_2019_Training_Input.zip
      # A CSV, TSV or xlsx table with `image`, and `label` or one column of 0 and 1 per class.
      labels: official:ISIC_2019_Training_GroundTruth.csv
      # A table with `image`, and `lesion_id` or `patient_id`.
      metadata: official:ISIC_2019_Training_Metadata.csv
      # Folders or zips of <image>.png or <image>_segmentation.png.
      masks: ["official:ISIC2018_Task1_Training_GroundTruth.zip"]
    # Digests of the paper's data, as under `data` in provenance.json. A run says if it met them.
    pinned: {images: dd35ce7e6da2335c, labels: db7df5a56cbe472a, masks: dbe7319a8b45c2ce}
    backbone: facebook/dinov2-base
    revision: f9e44c814b77203eaa57a6bdbbd535f21ede1415
    image_size: 224
    shard_size: 500
    epochs:
      lats: 50
      baselines: 30
    # Under `strict`, a class weighs its size to the power of minus this, from 0 (the default) to 1.
    class_weighting: 0.5
    # The attention behind the signals: authors, without the last block's first LayerNorm as in the
    # paper's code, or by default applied, the model's own.
    attention: authors
    protocols: [paper]
    methods: [no_pruning, random, norm, tome_post, attention_entropy, local_contrast,
              lats, lats_mask_free, lats_fixed_budget, centre, attention_pool, oracle]

  kvasir:
    title: Kvasir v2
    core_hours: 8
    sources:
      images: official:kvasir-dataset-v2.zip
    backbone: facebook/dinov2-base
    revision: f9e44c814b77203eaa57a6bdbbd535f21ede1415
    image_size: 224
    shard_size: 500
    epochs:
      lats: 50
      baselines: 30
    attention: authors
    protocols: [paper, strict]
    # Kvasir has no masks, so `lats` is mask-free and there is no oracle.
    methods: [no_pruning, random, norm, tome_post, attention_entropy, local_contrast,
              lats, lats_fixed_budget, centre, cls_attention, cls_probe, attention_pool]

  # The claims of both papers, and our controls, under `strict`.
  ham10000:
    title: HAM10000
    seeds: [42, 43, 44]
    precision: fp32
    core_hours: 20
    sources:
      images: official:ISIC_2019_Training_Input.zip
      labels: official:ISIC_2019_Training_GroundTruth.csv
      metadata: official:ISIC_2019_Training_Metadata.csv
      masks: ["official:HAM10000_segmentations_lesion_tschandl.zip"]
      # Keep only the images whose lesion_id starts with this.
      lesion_prefix: HAM_
      # Squash the official images to 224 pixels, which gives the paper's copy.
      reduce: true
    # Test sets from elsewhere, by name. The study's models are scored on them, and choose nothing.
    # Each has the keys of `sources`.
    external:
      # The test set of the ISIC 2018 challenge's Task 3.
      isic2018:
        images: official:ISIC2018_Task3_Test_Input.zip
        labels: official:ISIC2018_Task3_Test_GroundTruth.zip
        # Its classes that stand for others of the study. Their probabilities are summed.
        classes: {AKIEC: [AK, SCC]}
        # The challenge does not score this one.
        leave_out_images: [ISIC_0035068]
    pinned: {images: d72b061664af0df6, labels: d0cb329f5f81c60a, external-isic2018: d8e899d31c5a6ee6, masks: d286116be1ae190f}
    backbone: facebook/dinov2-small
    revision: ed25f3a31f01632728cabb09d1542f84ab7b0056
    image_size: 224
    shard_size: 2048
    # How many training masks LATS may learn from; by default all. The paper had 617.
    shown_masks: 617
    epochs:
      lats: 12
      baselines: 30
      probe: 30
    class_weighting: 0.5
    probe_penalty: 0
    protocols: [strict]
    # Under `strict`, test every group once, by cross-validation in this many folds.
    folds: 5
    methods: [no_pruning, random, norm, tome_post, attention_entropy, local_contrast,
              lats, lats_mask_free, lats_fixed_budget, centre, attention_pool, oracle,
              tome, spatial_tome, downscale]
    # The last three get a classifier of their own at each keep. By default they borrow the unreduced model's.
    refit: true
    keeps: [0.3]
    tune_priors: true
    # Models to fine-tune, by name; see docs/fine-tuning.md. No verdict rests on these, so
    # `frontier_only` trains them for the first seed and fold alone.
    fine_tuning:
      # The CNN that `mtb init` proposes first.
      mobilenet: {backbone: mobilenetv3_large_100.ra_in1k, revision: 96f46a1c52932f27492dff66c72378eb99b443a7,
                  image_size: 160, steps: 2400, any_orientation: true, frontier_only: true}
      # The one that it proposes next.
      efficientnet: {backbone: efficientnet_b0.ra_in1k, revision: 1b5383e5f79cc0f7fc067e372f8f26a5fa73f26a,
                     image_size: 160, steps: 1400, any_orientation: true, frontier_only: true}
      # A faster CNN.
      mobilenet_v4: {backbone: mobilenetv4_conv_small.e2400_r224_in1k, revision: 331fb803779522b685cf942e15f914fb6741c1eb,
                     image_size: 160, steps: 2400, any_orientation: true, frontier_only: true}
      # A ViT of about their cost.
      vit_tiny: {backbone: vit_tiny_patch16_224.augreg_in21k_ft_in1k, revision: 7d3afdd0cf93ad84d986eb2d6bcc5812ebd0b106,
                 image_size: 112, steps: 2400, lr: 2.0e-04, any_orientation: true, frontier_only: true}
      # The study's own backbone at 112 pixels, with its first six blocks.
      tuned_112_6: {method: downscale, keep: 0.25, blocks: 6, steps: 4000, batch_size: 16, lr: 1.0e-04, any_orientation: true, frontier_only: true}
    # Every run includes these timings, as `snakemake bench` does: speed, frontier or both.
    timed: [speed, frontier]
    # docs/own-data.md has `operating_point`, for a threshold, and `subgroups`.
    # The models that are timed and scored in each runtime; by default all.
    frontier: [vanilla, spatial_tome, downscale, mobilenet, efficientnet, mobilenet_v4, vit_tiny, tuned_112_6]

  # Small lesions: the glance and the zoom against their controls, and a CNN with and without masks.
  busi:
    title: BUSI
    seeds: [42, 43]
    precision: fp32
    core_hours: 2
    sources:
      images: official:Dataset_BUSI.zip
      # BUSI has no patient ids. These groups of near-copies were computed; see docs/paper.md.
      metadata: workflow/resources/busi-groups.csv
      masks: ["official:Dataset_BUSI.zip"]
    pinned: {images: da6fdbecc8e70f74, labels: d92f9ab30409f08d, masks: d7a6321571d70420}
    backbone: facebook/dinov2-small
    revision: ed25f3a31f01632728cabb09d1542f84ab7b0056
    image_size: 224
    # lats_zoom and centre_zoom cut their crop from a copy of this size; by default `image_size`.
    # The paper's copy holds no more detail than that.
    detail_size: null
    shard_size: 200
    epochs:
      probe: 100
    batch_size: 16
    folds: 5
    methods: [lats_glance, lats_zoom, downscale_refitted, centre_zoom]
    keeps: [0.5]
    fine_tuning:
      mobilenet: {backbone: mobilenetv3_large_100.ra_in1k, revision: 96f46a1c52932f27492dff66c72378eb99b443a7, image_size: 160, steps: 300}
      # The same, with its pooling taught by the training masks.
      mobilenet_masks: {backbone: mobilenetv3_large_100.ra_in1k, revision: 96f46a1c52932f27492dff66c72378eb99b443a7, image_size: 160, steps: 300, masks: true}
    timed: [speed, frontier]
    frontier: [vanilla, lats_glance, lats_zoom, downscale_refitted, mobilenet, mobilenet_masks]

  # The same on a larger set, with patient ids.
  brain_mri:
    title: Brain MRI
    seeds: [42, 43]
    precision: fp32
    core_hours: 3.5
    sources:
      # These hold the labels, patient ids and masks too.
      images:
        - official:brainTumorDataPublic_1-766.zip
        - official:brainTumorDataPublic_767-1532.zip
        - official:brainTumorDataPublic_1533-2298.zip
        - official:brainTumorDataPublic_2299-3064.zip
    pinned: {images: d5708bd2989ebcd1, labels: db3ad694608b16a1, masks: d9503e758ca32448}
    backbone: facebook/dinov2-small
    revision: ed25f3a31f01632728cabb09d1542f84ab7b0056
    image_size: 224
    shard_size: 400
    epochs:
      probe: 50
    batch_size: 32
    folds: 5
    methods: [lats_glance, lats_zoom, downscale_refitted, centre_zoom]
    keeps: [0.5]
    fine_tuning:
      mobilenet: {backbone: mobilenetv3_large_100.ra_in1k, revision: 96f46a1c52932f27492dff66c72378eb99b443a7, image_size: 160, steps: 600}
      mobilenet_masks: {backbone: mobilenetv3_large_100.ra_in1k, revision: 96f46a1c52932f27492dff66c72378eb99b443a7, image_size: 160, steps: 600, masks: true}
    timed: [speed, frontier]
    frontier: [vanilla, lats_glance, lats_zoom, downscale_refitted, mobilenet, mobilenet_masks]

  # Spatial-ToMe against ToMe, and both against the shrunk image.
  bloodmnist:
    title: BloodMNIST
    seeds: [42, 43, 44, 45, 46]
    precision: fp32
    core_hours: 1
    sources:
      # official:bloodmnist.npz has the same images at 28 pixels.
      images: official:bloodmnist_224.npz
      # Faults to go on without. This one is a held-out file that an earlier split has too.
      leave_out: [leaked]
    pinned: {images: de8d1372a5fe07de, labels: d43e7830b05aaa74}
    backbone: vit_small_patch16_224.augreg_in21k_ft_in1k
    revision: 7e2c55630205e1266030f18370f4c6ed1a514b52
    image_size: 224
    shard_size: 800
    epochs:
      probe: 30
    methods: [tome, spatial_tome, downscale]
    refit: true
    # At 0.6, the shrunk image costs about what merging does at 0.3.
    keeps: [0.1, 0.3, 0.6]
    tune_priors: true
    timed: [speed]

  pathmnist:
    title: PathMNIST
    core_hours: 4
    sources:
      # official:pathmnist.npz has the same images at 28 pixels.
      images: official:pathmnist_224.npz
      leave_out: [leaked]
    backbone: vit_small_patch16_224.augreg_in21k_ft_in1k
    revision: 7e2c55630205e1266030f18370f4c6ed1a514b52
    image_size: 224
    shard_size: 2000
    epochs:
      probe: 30
    methods: [tome, spatial_tome, distance_prior, attention_prior, topk, evit, downscale]
    keeps: [0.1, 0.3, 0.5, 0.7]
    tune_priors: true
