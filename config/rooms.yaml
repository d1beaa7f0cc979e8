# yaml-language-server: $schema=grid.schema.json
#
# Ghiassian and Sutton's comparison of eleven off-policy prediction algorithms in Rooms and High
# Variance Rooms. Their full grids, of 10,032 settings for each task, are raced. See docs/rooms.md.

seed: 2027

experiments:
  rooms: &rooms
    environment: rooms
    predict: doors                  # eight predictions, learned at once
    features: rooms_tiles
    experience: uniform
    runs: 50
    steps: 50000
    checkpoint_every: 500
    search: race
    keep_policies: best
    interval: t                     # the paper reports means
    learners:
      td: &td
        name: prediction
        critic: td
        lambda: [0, 0.1, 0.2, 0.3, 0.5, 0.75, 0.875, 0.9, 0.9375, 0.96875, 0.984375, 1]
        # The paper's 2^-18 .. 1, times 3: step sizes here are divided by the 3 active features.
        alpha_critic: &sizes [
          0.000011444091796875, 0.00002288818359375, 0.0000457763671875, 0.000091552734375,
          0.00018310546875, 0.0003662109375, 0.000732421875, 0.00146484375, 0.0029296875,
          0.005859375, 0.01171875, 0.0234375, 0.046875, 0.09375, 0.1875, 0.375, 0.75, 1.5, 3]
      tdc: &tdc                     # the paper's GTD
        <<: *td
        critic: tdc
        alpha_correction: {times: {powers_of_two: [-6, 8, 2]}, of: alpha_critic}
      gtd2: {<<: *tdc, critic: gtd2}
      pgtd2: {<<: *tdc, critic: pgtd2}
      htd: {<<: *tdc, critic: htd}
      tdrc: {<<: *td, critic: tdrc}
      etd: {<<: *td, critic: etd}
      etd_beta: {<<: *td, critic: etd, emphasis_decay: [0, 0.2, 0.4, 0.6, 0.8, 1]}
      tree_backup: {<<: *td, critic: tree_backup}
      vtrace: {<<: *td, critic: vtrace}
      abtd:
        name: prediction
        critic: abtd
        xi: [0, 0.2, 0.4, 0.6, 1, 1.5, 1.75, 1.8, 1.875, 1.9375, 1.96875, 2]   # twice the paper's zeta
        alpha_critic: *sizes

  high_variance_rooms:
    <<: *rooms
    experience: high_variance
