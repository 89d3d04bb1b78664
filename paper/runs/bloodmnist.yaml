# Spatial-ToMe against ToMe and the other methods inside the backbone.
study: bloodmnist
seeds: [42, 43, 44, 45, 46]
allow_unofficial: true
studies:
  bloodmnist:
    # The methods share the unreduced model's classifier. These three have their own, and cost about the same.
    fine_tuning:
      tome_own: {method: tome, keep: 0.3, steps: 0}
      spatial_tome_own: {method: spatial_tome, keep: 0.3, steps: 0}
      downscale_own: {method: downscale, keep: 0.6, steps: 0}
