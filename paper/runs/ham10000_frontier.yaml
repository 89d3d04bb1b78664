# HAM10000's ladder from frozen to fine-tuned. No verdict rests on it, so it has one seed.
study: ham10000_frontier
seeds: [42]
allow_unofficial: true
studies:
  ham10000_frontier:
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
    methods: [downscale]
    keeps: [0.25]
    fine_tuning:
      frozen_112: {method: downscale, keep: 0.25, steps: 0}
      frozen_112_6: {method: downscale, keep: 0.25, blocks: 6, steps: 0}
      # The recipe of params.yaml, and then a longer one with a higher rate.
      tuned_112_6_short: {method: downscale, keep: 0.25, blocks: 6, steps: 1600, batch_size: 16, any_orientation: true}
      tuned_112_6: {method: downscale, keep: 0.25, blocks: 6, steps: 4000, batch_size: 16, lr: 1.0e-04, any_orientation: true}
    frontier: [vanilla, frozen_112, frozen_112_6, tuned_112_6_short, tuned_112_6]
