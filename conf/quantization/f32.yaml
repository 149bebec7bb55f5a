name: f32
