# LATS against its baselines as published: split by image, with the author's attention and epochs.
study: ham10000_paper
allow_unofficial: true
studies:
  ham10000_paper:
    title: HAM10000
    sources:
      images: official:ISIC_2019_Training_Input.zip
      labels: official:ISIC_2019_Training_GroundTruth.csv
      metadata: official:ISIC_2019_Training_Metadata.csv
      masks: ["official:HAM10000_segmentations_lesion_tschandl.zip"]
      lesion_prefix: HAM_
    backbone: facebook/dinov2-small
    revision: ed25f3a31f01632728cabb09d1542f84ab7b0056
    image_size: 224
    shard_size: 500
    shown_masks: 617
    epochs:
      lats: 50
      baselines: 30
    attention: authors
    protocols: [paper]
    methods: [no_pruning, random, norm, tome_post, attention_entropy, local_contrast,
              lats, lats_mask_free, lats_fixed_budget, centre, attention_pool]
