# Spatial-ToMe against ToMe, and Early LATS against its control.
study: ham10000_merging
seeds: [42, 43, 44, 45, 46]
allow_unofficial: true
studies:
  ham10000_merging:
    title: HAM10000
    sources:
      images: official:ISIC_2019_Training_Input.zip
      labels: official:ISIC_2019_Training_GroundTruth.csv
      metadata: official:ISIC_2019_Training_Metadata.csv
      masks: ["official:HAM10000_segmentations_lesion_tschandl.zip"]
      lesion_prefix: HAM_
    external:
      isic2018:
        images: official:ISIC2018_Task3_Test_Input.zip
        labels: official:ISIC2018_Task3_Test_GroundTruth.zip
        classes: {AKIEC: [AK, SCC]}
        leave_out_images: [ISIC_0035068]
    backbone: facebook/dinov2-small
    revision: ed25f3a31f01632728cabb09d1542f84ab7b0056
    image_size: 224
    shard_size: 500
    shown_masks: 617
    epochs:
      probe: 30
    min_steps: 1000
    checkpoint: log_loss
    class_weighting: 0.5
    small_lesions: true
    methods: [tome, spatial_tome, topk, evit, downscale, lats_early, downscale_matched]
    keeps: [0.3]
    tune_priors: true
