none:
  _target_: evenhand.mitigation.none.NoMitigation
