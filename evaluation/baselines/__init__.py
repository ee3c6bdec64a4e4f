"""The paper's GAN baselines: Pix2PixCM, MGCM and the generator of GeCo."""
