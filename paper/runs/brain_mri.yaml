# The zoom against its controls.
study: brain_mri
allow_unofficial: true
studies:
  brain_mri:
    # The reduced copy holds no more detail than the backbone sees.
    detail_size: null
    methods: [lats_zoom, downscale_refitted, centre_zoom]
