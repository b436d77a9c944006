"""Any corpus that is already Kaldi data folders with sound. Video, slides and a training set are optional."""

from espnet_ext.corpora import folders

Options, prepare = folders.Options, folders.FolderReader(needs_video=False, needed_sets=())
