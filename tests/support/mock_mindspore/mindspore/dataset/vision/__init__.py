Resize = "their Resize"
DecodeVideo = "their DecodeVideo"
