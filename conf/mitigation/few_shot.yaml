few_shot:
  _target_: evenhand.mitigation.few_shot.FewShot
  shots: 4
