# The zoom against its controls, and LATS against Random and our controls.
study: busi
seeds: [42, 43]
allow_unofficial: true
studies:
  busi:
    # The reduced copy holds no more detail than the backbone sees.
    detail_size: null
    methods: [no_pruning, random, lats, centre, attention_pool, oracle,
              lats_glance, lats_zoom, downscale_refitted, centre_zoom]
