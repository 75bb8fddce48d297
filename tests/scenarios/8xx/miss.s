# The body of a miss handler for Linux's tables. `side` is 0 for fetches, and 8 for data.
.macro serve side
    mtspr 272, r20
    mtspr 799, r21
  .if \side == 0
    mfspr r20, 787                  # MI_EPN: only the data side helps with the walk
    mtspr 795, r20
  .endif
    mfspr r20, 796
    lwz r20, 0(r20)
    mtspr 797, r20
    mfspr r21, 797
    lwz r21, 0(r21)
    rlwimi r20, r21, 0, 26, 27
    rlwimi r20, r21, 23, 29, 29
    mtspr 789 + \side, r20
  .if \side == 0
    rlwinm r20, r21, 4, 21, 21      # EXEC chooses between "no access" and "execute"
    rlwinm r21, r21, 0, 24, 19
    or r21, r21, r20
    ori r21, r21, 0x200
  .endif
    ori r21, r21, 0xf0
    mtspr 790 + \side, r21
    mfspr r20, 272
    mfspr r21, 799
    rfi
.endm
