"""Any corpus that is already Kaldi data folders of sound, video or both."""

from espnet_ext.corpora import folders

Options, prepare = folders.Options, folders.FolderReader(needs_video=False)
