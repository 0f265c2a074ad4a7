BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('v3.2.0.a');
CREATE TABLE fairfront_leases (
	study_id INTEGER NOT NULL, 
	proposal INTEGER NOT NULL, 
	trial_id INTEGER NOT NULL, 
	worker TEXT, 
	token TEXT, 
	deaths INTEGER NOT NULL, 
	checkpoint TEXT, 
	failure TEXT, 
	PRIMARY KEY (study_id, proposal)
);
INSERT INTO "fairfront_leases" VALUES(1,0,1,'host:28967:fb2ea806','d98aa26e9141429a8e5d6c52c22bb56f',0,NULL,NULL);
INSERT INTO "fairfront_leases" VALUES(1,1,2,'host:28967:fb2ea806','d98aa26e9141429a8e5d6c52c22bb56f',0,NULL,NULL);
INSERT INTO "fairfront_leases" VALUES(1,2,3,'host:28967:fb2ea806','d98aa26e9141429a8e5d6c52c22bb56f',0,NULL,NULL);
INSERT INTO "fairfront_leases" VALUES(1,3,4,'host:28967:fb2ea806','d98aa26e9141429a8e5d6c52c22bb56f',0,NULL,NULL);
INSERT INTO "fairfront_leases" VALUES(1,4,5,'host:28967:fb2ea806','11c549a1b6a740d4997fe989d6b6bf26',0,NULL,NULL);
CREATE TABLE fairfront_studies (
	study_id INTEGER NOT NULL, 
	format INTEGER NOT NULL, 
	uuid TEXT NOT NULL, 
	definition TEXT NOT NULL, 
	budget INTEGER NOT NULL, 
	forgiven INTEGER NOT NULL, 
	clock DOUBLE NOT NULL, 
	touched DOUBLE NOT NULL, 
	PRIMARY KEY (study_id)
);
INSERT INTO "fairfront_studies" VALUES(1,1,'a62ed4e614284f97b2bd5e8a4348f2f8','{"format": 1, "file": {"data": {"kind": "table", "path": "tiny.csv", "root": null, "image": null, "target": {"column": "y", "at_least": null, "one_of": null, "contains": null, "classes": null, "skin_tone": null, "cut": null, "combine": null}, "sensitive": {"column": "s", "at_least": null, "one_of": null, "contains": null, "classes": null, "skin_tone": null, "cut": null, "combine": null}, "private": {"column": "p", "at_least": null, "one_of": null, "contains": null, "classes": null, "skin_tone": null, "cut": null, "combine": null}, "regression": false, "group": null, "split": null, "validation": 0.2, "test": 0.2, "seed": 0, "drop": [], "keep": [], "categorical": [], "skew": null, "balanced": false}, "model": {"backbone": "resnet18", "pretrained": true, "image_size": 224, "finetune": false, "hidden": 4, "features": 4, "arcface": null}, "train": {"method": "alternating", "epochs": 6, "batch_size": 64, "augment": true, "precision": "fp32"}, "metrics": {"utility": "balanced_accuracy", "gap": "equalised_odds", "fpr": 0.1, "confidence": 0.95, "useless_below": 0.25}, "verification": {"turn": 70, "discriminators": 5, "restart": 30, "scale": 8.0}, "san": {"size": 112, "encoder": [8, 12], "decoder": [256, 128], "pretraining": 4, "auxiliary": 16, "auxiliary_epochs": 5, "charted": 1000}, "name": "tiny", "search": {"mode": "pareto", "trials": 5, "seed": 0, "sampler": "nsga2", "population": null, "alpha": [0.01, 10.0], "beta": [0.01, 10.0], "lr": [0.02, 0.05], "adversary_lr": [0.001, 0.01], "adversary_steps": [1, 3], "bottleneck": ["none", "narrow 2", "code 1x4", "decision"], "threshold": [0.2, 0.85], "grid": [0.0, 0.01, 0.05, 0.1, 0.5, 1.0, 5.0, 10.0], "grid_seeds": 3}}, "data": {"format": 1, "rows": 400, "columns": ["x_p", "x_s", "x_y"], "target": {"name": "y", "classes": ["0", "1"], "class_count": 2, "unknown": 0}, "sensitive": {"name": "s", "classes": ["0", "1"], "class_count": 2, "unknown": 0}, "private": {"name": "p", "classes": ["0", "1"], "class_count": 2, "unknown": 0}, "splits": [{"split": "train", "rows": 240, "groups": 240}, {"split": "validation", "rows": 80, "groups": 80}, {"split": "test", "rows": 80, "groups": 80}], "cells": [{"split": "train", "target": "0", "sensitive": "0", "private": "0", "rows": 24}, {"split": "train", "target": "0", "sensitive": "0", "private": "1", "rows": 23}, {"split": "train", "target": "0", "sensitive": "1", "private": "0", "rows": 32}, {"split": "train", "target": "0", "sensitive": "1", "private": "1", "rows": 27}, {"split": "train", "target": "1", "sensitive": "0", "private": "0", "rows": 25}, {"split": "train", "target": "1", "sensitive": "0", "private": "1", "rows": 26}, {"split": "train", "target": "1", "sensitive": "1", "private": "0", "rows": 38}, {"split": "train", "target": "1", "sensitive": "1", "private": "1", "rows": 45}, {"split": "validation", "target": "0", "sensitive": "0", "private": "0", "rows": 11}, {"split": "validation", "target": "0", "sensitive": "0", "private": "1", "rows": 13}, {"split": "validation", "target": "0", "sensitive": "1", "private": "0", "rows": 10}, {"split": "validation", "target": "0", "sensitive": "1", "private": "1", "rows": 7}, {"split": "validation", "target": "1", "sensitive": "0", "private": "0", "rows": 10}, {"split": "validation", "target": "1", "sensitive": "0", "private": "1", "rows": 10}, {"split": "validation", "target": "1", "sensitive": "1", "private": "0", "rows": 7}, {"split": "validation", "target": "1", "sensitive": "1", "private": "1", "rows": 12}, {"split": "test", "target": "0", "sensitive": "0", "private": "0", "rows": 15}, {"split": "test", "target": "0", "sensitive": "0", "private": "1", "rows": 10}, {"split": "test", "target": "0", "sensitive": "1", "private": "0", "rows": 11}, {"split": "test", "target": "0", "sensitive": "1", "private": "1", "rows": 4}, {"split": "test", "target": "1", "sensitive": "0", "private": "0", "rows": 7}, {"split": "test", "target": "1", "sensitive": "0", "private": "1", "rows": 10}, {"split": "test", "target": "1", "sensitive": "1", "private": "0", "rows": 7}, {"split": "test", "target": "1", "sensitive": "1", "private": "1", "rows": 16}], "notes": [], "fingerprint": {"inputs": "0de56a104ca2fe91", "target": "20612132b83b63c2", "sensitive": "317962cc5122c70c", "private": "5d55cfad2d3a2fed", "group": "2e1d690bf1b6f3b3", "split": "266a191e122800f8", "weight": "4f9cef7551fddfb5"}}, "population": 4, "unused": [], "recogniser": null, "versions": {"fairfront": "0.1.0", "torch": "2.14.1", "timm": "1.0.32", "accelerate": "1.16.0", "optuna": "5.1.0", "scikit-learn": "1.9.1", "numpy": "2.4.6"}}',5,0,6.72331833839416503906e+01,1.79876123708783173561e+09);
CREATE TABLE fairfront_workers (
	study_id INTEGER NOT NULL, 
	worker TEXT NOT NULL, 
	heard DOUBLE NOT NULL, 
	PRIMARY KEY (study_id, worker)
);
CREATE TABLE studies (
	study_id INTEGER NOT NULL, 
	study_name VARCHAR(512) NOT NULL, 
	PRIMARY KEY (study_id)
);
INSERT INTO "studies" VALUES(1,'tiny');
CREATE TABLE study_directions (
	study_direction_id INTEGER NOT NULL, 
	direction VARCHAR(8) NOT NULL, 
	study_id INTEGER NOT NULL, 
	objective INTEGER NOT NULL, 
	PRIMARY KEY (study_direction_id), 
	UNIQUE (study_id, objective), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "study_directions" VALUES(1,'MAXIMIZE',1,0);
INSERT INTO "study_directions" VALUES(2,'MINIMIZE',1,1);
INSERT INTO "study_directions" VALUES(3,'MINIMIZE',1,2);
CREATE TABLE study_system_attributes (
	study_system_attribute_id INTEGER NOT NULL, 
	study_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (study_system_attribute_id), 
	UNIQUE (study_id, "key"), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "study_system_attributes" VALUES(1,1,'study:metric_names','["utility", "fairness_gap", "attacker_accuracy"]');
INSERT INTO "study_system_attributes" VALUES(2,1,'NSGAII:parent:1','[4, 1, 3]');
CREATE TABLE study_user_attributes (
	study_user_attribute_id INTEGER NOT NULL, 
	study_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (study_user_attribute_id), 
	UNIQUE (study_id, "key"), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
CREATE TABLE trial_heartbeats (
	trial_heartbeat_id INTEGER NOT NULL, 
	trial_id INTEGER NOT NULL, 
	heartbeat DATETIME NOT NULL, 
	PRIMARY KEY (trial_heartbeat_id), 
	UNIQUE (trial_id), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
CREATE TABLE trial_intermediate_values (
	trial_intermediate_value_id INTEGER NOT NULL, 
	trial_id INTEGER NOT NULL, 
	step INTEGER NOT NULL, 
	intermediate_value FLOAT, 
	intermediate_value_type VARCHAR(7) NOT NULL, 
	PRIMARY KEY (trial_intermediate_value_id), 
	UNIQUE (trial_id, step), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
CREATE TABLE trial_params (
	param_id INTEGER NOT NULL, 
	trial_id INTEGER, 
	param_name VARCHAR(512), 
	param_value FLOAT, 
	distribution_json TEXT, 
	PRIMARY KEY (param_id), 
	UNIQUE (trial_id, param_name), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_params" VALUES(1,1,'log10_alpha',-2.4285714285714283811e+00,'{"name": "FloatDistribution", "attributes": {"step": null, "low": -2.4285714285714284, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(2,1,'log10_beta',-2.4285714285714283811e+00,'{"name": "FloatDistribution", "attributes": {"step": null, "low": -2.4285714285714284, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(3,1,'lr',0.032,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.02, "high": 0.05, "log": true}}');
INSERT INTO "trial_params" VALUES(4,1,'adversary_lr',0.0032,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.001, "high": 0.01, "log": true}}');
INSERT INTO "trial_params" VALUES(5,1,'adversary_steps',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [1, 3]}}');
INSERT INTO "trial_params" VALUES(6,1,'bottleneck',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["none", "narrow 2", "code 1x4", "decision"]}}');
INSERT INTO "trial_params" VALUES(7,1,'threshold',0.5,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.2, "high": 0.85, "log": false}}');
INSERT INTO "trial_params" VALUES(8,2,'log10_alpha',6.23587796600651778078e-01,'{"name": "FloatDistribution", "attributes": {"step": null, "low": -2.4285714285714284, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(9,2,'log10_beta',6.33984908971399807597e-01,'{"name": "FloatDistribution", "attributes": {"step": null, "low": -2.4285714285714284, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(10,2,'lr',2.99420732799395086787e-02,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.02, "high": 0.05, "log": true}}');
INSERT INTO "trial_params" VALUES(11,2,'adversary_lr',1.61931030879813885915e-03,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.001, "high": 0.01, "log": true}}');
INSERT INTO "trial_params" VALUES(12,2,'adversary_steps',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [1, 3]}}');
INSERT INTO "trial_params" VALUES(13,2,'bottleneck',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["none", "narrow 2", "code 1x4", "decision"]}}');
INSERT INTO "trial_params" VALUES(14,2,'threshold',2.49300954790617312895e-01,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.2, "high": 0.85, "log": false}}');
INSERT INTO "trial_params" VALUES(15,3,'log10_alpha',-1.82231155806014122333e+00,'{"name": "FloatDistribution", "attributes": {"step": null, "low": -2.4285714285714284, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(16,3,'log10_beta',-2.29415185803377230655e+00,'{"name": "FloatDistribution", "attributes": {"step": null, "low": -2.4285714285714284, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(17,3,'lr',2.41309075109753974619e-02,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.02, "high": 0.05, "log": true}}');
INSERT INTO "trial_params" VALUES(18,3,'adversary_lr',4.644036419650688155e-03,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.001, "high": 0.01, "log": true}}');
INSERT INTO "trial_params" VALUES(19,3,'adversary_steps',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [1, 3]}}');
INSERT INTO "trial_params" VALUES(20,3,'bottleneck',3.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["none", "narrow 2", "code 1x4", "decision"]}}');
INSERT INTO "trial_params" VALUES(21,3,'threshold',6.94185454473544294451e-01,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.2, "high": 0.85, "log": false}}');
INSERT INTO "trial_params" VALUES(22,4,'log10_alpha',-1.4575031441693608869e-01,'{"name": "FloatDistribution", "attributes": {"step": null, "low": -2.4285714285714284, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(23,4,'log10_beta',-7.48065879216319729039e-01,'{"name": "FloatDistribution", "attributes": {"step": null, "low": -2.4285714285714284, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(24,4,'lr',0.0401011243757739,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.02, "high": 0.05, "log": true}}');
INSERT INTO "trial_params" VALUES(25,4,'adversary_lr',2.90029565649398439128e-03,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.001, "high": 0.01, "log": true}}');
INSERT INTO "trial_params" VALUES(26,4,'adversary_steps',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [1, 3]}}');
INSERT INTO "trial_params" VALUES(27,4,'bottleneck',2.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["none", "narrow 2", "code 1x4", "decision"]}}');
INSERT INTO "trial_params" VALUES(28,4,'threshold',4.28479019287099471835e-01,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.2, "high": 0.85, "log": false}}');
INSERT INTO "trial_params" VALUES(29,5,'log10_alpha',-1.4575031441693608869e-01,'{"name": "FloatDistribution", "attributes": {"step": null, "low": -2.4285714285714284, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(30,5,'log10_beta',-7.48065879216319729039e-01,'{"name": "FloatDistribution", "attributes": {"step": null, "low": -2.4285714285714284, "high": 1.0, "log": false}}');
INSERT INTO "trial_params" VALUES(31,5,'lr',4.07072659409099257832e-02,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.02, "high": 0.05, "log": true}}');
INSERT INTO "trial_params" VALUES(32,5,'adversary_lr',4.5272627971868120017e-03,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.001, "high": 0.01, "log": true}}');
INSERT INTO "trial_params" VALUES(33,5,'adversary_steps',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [1, 3]}}');
INSERT INTO "trial_params" VALUES(34,5,'bottleneck',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["none", "narrow 2", "code 1x4", "decision"]}}');
INSERT INTO "trial_params" VALUES(35,5,'threshold',4.36586004245130665513e-01,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 0.2, "high": 0.85, "log": false}}');
CREATE TABLE trial_system_attributes (
	trial_system_attribute_id INTEGER NOT NULL, 
	trial_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (trial_system_attribute_id), 
	UNIQUE (trial_id, "key"), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_system_attributes" VALUES(1,1,'fixed_params','{"log10_alpha": -2.4285714285714284, "log10_beta": -2.4285714285714284, "lr": 0.032, "adversary_lr": 0.0032, "adversary_steps": 1, "bottleneck": "none", "threshold": 0.5}');
INSERT INTO "trial_system_attributes" VALUES(2,1,'NSGAII:generation','0');
INSERT INTO "trial_system_attributes" VALUES(3,2,'fixed_params','{"log10_alpha": 0.6235877966006518, "log10_beta": 0.6339849089713998, "lr": 0.02994207327993951, "adversary_lr": 0.0016193103087981389, "adversary_steps": 3, "bottleneck": "narrow 2", "threshold": 0.2493009547906173}');
INSERT INTO "trial_system_attributes" VALUES(4,2,'NSGAII:generation','0');
INSERT INTO "trial_system_attributes" VALUES(5,3,'fixed_params','{"log10_alpha": -1.8223115580601412, "log10_beta": -2.2941518580337723, "lr": 0.024130907510975397, "adversary_lr": 0.004644036419650688, "adversary_steps": 1, "bottleneck": "decision", "threshold": 0.6941854544735443}');
INSERT INTO "trial_system_attributes" VALUES(6,3,'NSGAII:generation','0');
INSERT INTO "trial_system_attributes" VALUES(7,4,'fixed_params','{"log10_alpha": -0.1457503144169361, "log10_beta": -0.7480658792163197, "lr": 0.0401011243757739, "adversary_lr": 0.0029002956564939844, "adversary_steps": 3, "bottleneck": "code 1x4", "threshold": 0.42847901928709947}');
INSERT INTO "trial_system_attributes" VALUES(8,4,'NSGAII:generation','0');
INSERT INTO "trial_system_attributes" VALUES(9,1,'artifacts:3e61d49049ab4764ae2599e428bb64b1-928e41cfc329ecde6cecb8fba39b1d961ae76015f839915924494e0aac632bed','"{\"artifact_id\": \"3e61d49049ab4764ae2599e428bb64b1-928e41cfc329ecde6cecb8fba39b1d961ae76015f839915924494e0aac632bed\", \"filename\": \"model.safetensors\", \"mimetype\": \"application/octet-stream\", \"encoding\": null}"');
INSERT INTO "trial_system_attributes" VALUES(10,2,'artifacts:8eb18a7bcb514d1290f5f44416bf9dd3-905886846ab93524a1aae7d21c886b35f33f079fa2d43058ff20065412440712','"{\"artifact_id\": \"8eb18a7bcb514d1290f5f44416bf9dd3-905886846ab93524a1aae7d21c886b35f33f079fa2d43058ff20065412440712\", \"filename\": \"model.safetensors\", \"mimetype\": \"application/octet-stream\", \"encoding\": null}"');
INSERT INTO "trial_system_attributes" VALUES(11,3,'artifacts:f6fd9cb06c9b49f58e4e1a02ad6d75ff-6c0c4119b21699741aa0659161702aca55b06112b7f5b3a47256e2d03a33eba2','"{\"artifact_id\": \"f6fd9cb06c9b49f58e4e1a02ad6d75ff-6c0c4119b21699741aa0659161702aca55b06112b7f5b3a47256e2d03a33eba2\", \"filename\": \"model.safetensors\", \"mimetype\": \"application/octet-stream\", \"encoding\": null}"');
INSERT INTO "trial_system_attributes" VALUES(12,4,'artifacts:b77cce906ac94763ad8c5f084cb20b28-4db5d3c450c6a28930d9f4ae607eb788fb978d30aaa3bb16375e6d1433b0717d','"{\"artifact_id\": \"b77cce906ac94763ad8c5f084cb20b28-4db5d3c450c6a28930d9f4ae607eb788fb978d30aaa3bb16375e6d1433b0717d\", \"filename\": \"model.safetensors\", \"mimetype\": \"application/octet-stream\", \"encoding\": null}"');
INSERT INTO "trial_system_attributes" VALUES(13,5,'NSGAII:generation','1');
INSERT INTO "trial_system_attributes" VALUES(14,5,'artifacts:464337b9c67b4bbcb589d668be0a8c84-543bd1857f61682fa6891d4959057939bd09f7444badd2ef931c4493cf28e6d1','"{\"artifact_id\": \"464337b9c67b4bbcb589d668be0a8c84-543bd1857f61682fa6891d4959057939bd09f7444badd2ef931c4493cf28e6d1\", \"filename\": \"model.safetensors\", \"mimetype\": \"application/octet-stream\", \"encoding\": null}"');
CREATE TABLE trial_user_attributes (
	trial_user_attribute_id INTEGER NOT NULL, 
	trial_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (trial_user_attribute_id), 
	UNIQUE (trial_id, "key"), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_user_attributes" VALUES(1,1,'recipe','{"seed": 455225419, "alpha": 0.0, "beta": 0.0, "lr": 0.032, "adversary_lr": 0.0032, "adversary_steps": 1, "bottleneck": "none", "threshold": 0.5}');
INSERT INTO "trial_user_attributes" VALUES(2,1,'baseline','true');
INSERT INTO "trial_user_attributes" VALUES(3,2,'recipe','{"seed": 1345426071, "alpha": 4.203274921348094, "beta": 4.3051165065044525, "lr": 0.02994207327993951, "adversary_lr": 0.0016193103087981389, "adversary_steps": 3, "bottleneck": "narrow 2", "threshold": 0.2493009547906173}');
INSERT INTO "trial_user_attributes" VALUES(4,2,'baseline','false');
INSERT INTO "trial_user_attributes" VALUES(5,3,'recipe','{"seed": 399645143, "alpha": 0.015055266305258129, "beta": 0.0, "lr": 0.024130907510975397, "adversary_lr": 0.004644036419650688, "adversary_steps": 1, "bottleneck": "decision", "threshold": 0.6941854544735443}');
INSERT INTO "trial_user_attributes" VALUES(6,3,'baseline','false');
INSERT INTO "trial_user_attributes" VALUES(7,4,'recipe','{"seed": 1185290901, "alpha": 0.7149072240536004, "beta": 0.17862165986360867, "lr": 0.0401011243757739, "adversary_lr": 0.0029002956564939844, "adversary_steps": 3, "bottleneck": "code 1x4", "threshold": 0.42847901928709947}');
INSERT INTO "trial_user_attributes" VALUES(8,4,'baseline','false');
INSERT INTO "trial_user_attributes" VALUES(9,1,'result','{"validation": {"utility": 0.7901813633520951, "fairness_gap": 0.24019607843137256, "attacker_accuracy": 0.8103535353535354, "intervals": {"utility": [0.6989014034796225, 0.8745981176374512], "fairness_gap": [0.0, 0.536504220478239], "attacker_accuracy": [0.7200440841322685, 0.8883613764349955]}, "groups": [{"name": "0", "rows": 44, "utility": 0.7916666666666667, "tpr": 1.0, "fpr": 0.4166666666666667, "extra": {"positive rate": 0.6818181818181818}}, {"name": "1", "rows": 36, "utility": 0.8065015479876161, "tpr": 0.7894736842105263, "fpr": 0.17647058823529413, "extra": {"positive rate": 0.5}}], "attackers": {"linear": 0.8103535353535354, "shrunk linear": 0.7112373737373737, "boosted trees": 0.7237373737373738, "MLP": 0.7762626262626263}, "adversary_accuracy": 0.5820802005012531, "extra": {"accuracy": 0.7875, "balanced accuracy": 0.7901813633520951, "TPR": 0.8974358974358975, "FPR": 0.3170731707317073}}, "test": {"utility": 0.7, "fairness_gap": 0.17333333333333334, "attacker_accuracy": 0.8250000000000001, "intervals": {"utility": [0.5998651710796967, 0.7918721612279649], "fairness_gap": [0.0, 0.4888002365271217], "attacker_accuracy": [0.7399099013387648, 0.8929543447048796]}, "groups": [{"name": "0", "rows": 42, "utility": 0.691764705882353, "tpr": 0.8235294117647058, "fpr": 0.44, "extra": {"positive rate": 0.5952380952380952}}, {"name": "1", "rows": 38, "utility": 0.7362318840579709, "tpr": 0.7391304347826086, "fpr": 0.26666666666666666, "extra": {"positive rate": 0.5526315789473685}}], "attackers": {"linear": 0.8250000000000001, "shrunk linear": 0.7125, "boosted trees": 0.7625000000000001, "MLP": 0.8250000000000001}, "adversary_accuracy": 0.6, "extra": {"accuracy": 0.7, "balanced accuracy": 0.7, "TPR": 0.775, "FPR": 0.375}}, "releases": "4 features", "threshold": 0.5, "certificate": null, "exhibits": []}');
INSERT INTO "trial_user_attributes" VALUES(10,1,'best_epoch','6');
INSERT INTO "trial_user_attributes" VALUES(11,1,'references','{"validation": {"guess_utility": 0.5, "chance": 0.5, "attacker_on_input": 0.8503787878787878, "attacker_on_label": 0.5416666666666667}, "test": {"guess_utility": 0.5, "chance": 0.5, "attacker_on_input": 0.8375000000000001, "attacker_on_label": 0.6500000000000001}, "sweep": [{"threshold": 0.03, "validation": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5}, "test": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5000000000000001}}, {"threshold": 0.05, "validation": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5}, "test": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5000000000000001}}, {"threshold": 0.07, "validation": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5}, "test": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5000000000000001}}, {"threshold": 0.09, "validation": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5}, "test": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5000000000000001}}, {"threshold": 0.11, "validation": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5}, "test": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5000000000000001}}, {"threshold": 0.13, "validation": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5}, "test": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5000000000000001}}, {"threshold": 0.15, "validation": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5}, "test": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5000000000000001}}, {"threshold": 0.17, "validation": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5}, "test": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5000000000000001}}, {"threshold": 0.19, "validation": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5}, "test": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5000000000000001}}, {"threshold": 0.21, "validation": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5}, "test": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5000000000000001}}, {"threshold": 0.23, "validation": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5}, "test": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5000000000000001}}, {"threshold": 0.25, "validation": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5}, "test": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5000000000000001}}, {"threshold": 0.27, "validation": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5}, "test": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5000000000000001}}, {"threshold": 0.29000000000000004, "validation": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5}, "test": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5000000000000001}}, {"threshold": 0.31000000000000005, "validation": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5}, "test": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5000000000000001}}, {"threshold": 0.32999999999999996, "validation": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5}, "test": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5000000000000001}}, {"threshold": 0.35, "validation": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5}, "test": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5000000000000001}}, {"threshold": 0.37, "validation": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5}, "test": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5000000000000001}}, {"threshold": 0.39, "validation": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5}, "test": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5000000000000001}}, {"threshold": 0.41000000000000003, "validation": {"utility": 0.5115697310819262, "fairness_gap": 0.11764705882352944, "attacker_accuracy": 0.5363636363636364}, "test": {"utility": 0.5125, "fairness_gap": 0.06666666666666665, "attacker_accuracy": 0.5125000000000001}}, {"threshold": 0.43000000000000005, "validation": {"utility": 0.5237648530331457, "fairness_gap": 0.07598039215686281, "attacker_accuracy": 0.5477272727272728}, "test": {"utility": 0.525, "fairness_gap": 0.1333333333333333, "attacker_accuracy": 0.5250000000000001}}, {"threshold": 0.44999999999999996, "validation": {"utility": 0.5481550969355847, "fairness_gap": 0.19362745098039225, "attacker_accuracy": 0.546338383838384}, "test": {"utility": 0.55, "fairness_gap": 0.04347826086956519, "attacker_accuracy": 0.5250000000000001}}, {"threshold": 0.47, "validation": {"utility": 0.632895559724828, "fairness_gap": 0.26225490196078427, "attacker_accuracy": 0.50239898989899}, "test": {"utility": 0.65, "fairness_gap": 0.14666666666666672, "attacker_accuracy": 0.5}}, {"threshold": 0.49, "validation": {"utility": 0.7664165103189493, "fairness_gap": 0.3651960784313725, "attacker_accuracy": 0.5286616161616162}, "test": {"utility": 0.7, "fairness_gap": 0.15856777493606133, "attacker_accuracy": 0.5}}, {"threshold": 0.51, "validation": {"utility": 0.8011257035647279, "fairness_gap": 0.3157894736842105, "attacker_accuracy": 0.5111111111111111}, "test": {"utility": 0.7375, "fairness_gap": 0.18666666666666668, "attacker_accuracy": 0.5125}}, {"threshold": 0.53, "validation": {"utility": 0.7998749218261414, "fairness_gap": 0.21578947368421053, "attacker_accuracy": 0.5}, "test": {"utility": 0.8, "fairness_gap": 0.11253196930946285, "attacker_accuracy": 0.55}}, {"threshold": 0.55, "validation": {"utility": 0.783927454659162, "fairness_gap": 0.22368421052631582, "attacker_accuracy": 0.5}, "test": {"utility": 0.7375, "fairness_gap": 0.21227621483375964, "attacker_accuracy": 0.5}}, {"threshold": 0.5700000000000001, "validation": {"utility": 0.7442151344590369, "fairness_gap": 0.2815789473684211, "attacker_accuracy": 0.5023989898989899}, "test": {"utility": 0.7, "fairness_gap": 0.18158567774936063, "attacker_accuracy": 0.525}}, {"threshold": 0.5900000000000001, "validation": {"utility": 0.6416510318949343, "fairness_gap": 0.08684210526315789, "attacker_accuracy": 0.5}, "test": {"utility": 0.6625, "fairness_gap": 0.05370843989769819, "attacker_accuracy": 0.5125000000000001}}, {"threshold": 0.61, "validation": {"utility": 0.5390869293308318, "fairness_gap": 0.2, "attacker_accuracy": 0.5402777777777779}, "test": {"utility": 0.525, "fairness_gap": 0.11764705882352941, "attacker_accuracy": 0.525}}, {"threshold": 0.63, "validation": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5}, "test": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5000000000000001}}, {"threshold": 0.65, "validation": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5}, "test": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5000000000000001}}, {"threshold": 0.67, "validation": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5}, "test": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5000000000000001}}, {"threshold": 0.6900000000000001, "validation": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5}, "test": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5000000000000001}}, {"threshold": 0.7100000000000001, "validation": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5}, "test": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5000000000000001}}, {"threshold": 0.7300000000000001, "validation": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5}, "test": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5000000000000001}}, {"threshold": 0.75, "validation": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5}, "test": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5000000000000001}}, {"threshold": 0.77, "validation": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5}, "test": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5000000000000001}}, {"threshold": 0.79, "validation": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5}, "test": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5000000000000001}}, {"threshold": 0.81, "validation": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5}, "test": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5000000000000001}}, {"threshold": 0.8300000000000001, "validation": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5}, "test": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5000000000000001}}, {"threshold": 0.8500000000000001, "validation": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5}, "test": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5000000000000001}}, {"threshold": 0.87, "validation": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5}, "test": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5000000000000001}}, {"threshold": 0.89, "validation": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5}, "test": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5000000000000001}}, {"threshold": 0.91, "validation": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5}, "test": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5000000000000001}}, {"threshold": 0.93, "validation": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5}, "test": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5000000000000001}}, {"threshold": 0.9500000000000001, "validation": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5}, "test": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5000000000000001}}, {"threshold": 0.97, "validation": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5}, "test": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.5000000000000001}}]}');
INSERT INTO "trial_user_attributes" VALUES(12,2,'result','{"validation": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.6832070707070708, "intervals": {"utility": [0.4632579941856968, 0.5339433735405633], "fairness_gap": [0.0, 0.12416577738733338], "attacker_accuracy": [0.594422997812062, 0.7774374828372124]}, "groups": [{"name": "0", "rows": 44, "utility": 0.5, "tpr": 1.0, "fpr": 1.0, "extra": {"positive rate": 1.0}}, {"name": "1", "rows": 36, "utility": 0.5, "tpr": 1.0, "fpr": 1.0, "extra": {"positive rate": 1.0}}], "attackers": {"linear": 0.6268939393939394, "shrunk linear": 0.6271464646464646, "boosted trees": 0.6468434343434344, "MLP": 0.6832070707070708}, "adversary_accuracy": 0.49749373433583965, "extra": {"accuracy": 0.4875, "balanced accuracy": 0.5, "TPR": 1.0, "FPR": 1.0}}, "test": {"utility": 0.5, "fairness_gap": 0.0, "attacker_accuracy": 0.675, "intervals": {"utility": [0.46393174856963515, 0.5348631019415923], "fairness_gap": [0.0, 0.13603249365980163], "attacker_accuracy": [0.5955814285004586, 0.7511611752504879]}, "groups": [{"name": "0", "rows": 42, "utility": 0.5, "tpr": 1.0, "fpr": 1.0, "extra": {"positive rate": 1.0}}, {"name": "1", "rows": 38, "utility": 0.5, "tpr": 1.0, "fpr": 1.0, "extra": {"positive rate": 1.0}}], "attackers": {"linear": 0.6000000000000001, "shrunk linear": 0.6125, "boosted trees": 0.6625000000000001, "MLP": 0.675}, "adversary_accuracy": 0.55, "extra": {"accuracy": 0.5, "balanced accuracy": 0.5, "TPR": 1.0, "FPR": 1.0}}, "releases": "2 features", "threshold": 0.24930095672607422, "certificate": null, "exhibits": []}');
INSERT INTO "trial_user_attributes" VALUES(13,2,'best_epoch','4');
INSERT INTO "trial_user_attributes" VALUES(14,3,'result','{"validation": {"utility": 0.5897435897435898, "fairness_gap": 0.2657894736842105, "attacker_accuracy": 0.5085858585858587, "intervals": {"utility": [0.5323232394627574, 0.6609964953227627], "fairness_gap": [0.0, 0.5503730855121143], "attacker_accuracy": [0.5, 0.5716666130898503]}, "groups": [{"name": "0", "rows": 44, "utility": 0.525, "tpr": 0.05, "fpr": 0.0, "extra": {"positive rate": 0.022727272727272728}}, {"name": "1", "rows": 36, "utility": 0.6578947368421053, "tpr": 0.3157894736842105, "fpr": 0.0, "extra": {"positive rate": 0.16666666666666666}}], "attackers": {"counting table": 0.5085858585858587, "linear": 0.5085858585858587, "shrunk linear": 0.5085858585858587, "boosted trees": 0.5085858585858587, "MLP": 0.5085858585858587}, "adversary_accuracy": 0.5081453634085212, "extra": {"accuracy": 0.6, "balanced accuracy": 0.5897435897435898, "TPR": 0.1794871794871795, "FPR": 0.0}}, "test": {"utility": 0.575, "fairness_gap": 0.2608695652173913, "attacker_accuracy": 0.5, "intervals": {"utility": [0.5255855557240267, 0.6423751849692766], "fairness_gap": [0.022547736058644074, 0.4991913943761385], "attacker_accuracy": [0.5, 0.5505086867637027]}, "groups": [{"name": "0", "rows": 42, "utility": 0.5, "tpr": 0.0, "fpr": 0.0, "extra": {"positive rate": 0.0}}, {"name": "1", "rows": 38, "utility": 0.6304347826086957, "tpr": 0.2608695652173913, "fpr": 0.0, "extra": {"positive rate": 0.15789473684210525}}], "attackers": {"counting table": 0.5, "linear": 0.5, "shrunk linear": 0.5, "boosted trees": 0.5, "MLP": 0.5}, "adversary_accuracy": 0.5, "extra": {"accuracy": 0.575, "balanced accuracy": 0.575, "TPR": 0.15, "FPR": 0.0}}, "releases": "the decision alone", "threshold": 0.6941854357719421, "certificate": {"best_on_sample": 0.5000000000000002, "squared_weights": 0.012500000000000004}, "exhibits": []}');
INSERT INTO "trial_user_attributes" VALUES(15,3,'best_epoch','6');
INSERT INTO "trial_user_attributes" VALUES(16,4,'result','{"validation": {"utility": 0.8158223889931207, "fairness_gap": 0.10526315789473684, "attacker_accuracy": 0.5, "intervals": {"utility": [0.7326638736769254, 0.8946100831653833], "fairness_gap": [0.0, 0.3546657977700505], "attacker_accuracy": [0.5, 0.5989676784149879]}, "groups": [{"name": "0", "rows": 44, "utility": 0.8333333333333333, "tpr": 1.0, "fpr": 0.3333333333333333, "extra": {"positive rate": 0.6363636363636364}}, {"name": "1", "rows": 36, "utility": 0.8003095975232198, "tpr": 0.8947368421052632, "fpr": 0.29411764705882354, "extra": {"positive rate": 0.6111111111111112}}], "attackers": {"counting table": 0.4722222222222222, "linear": 0.4722222222222222, "shrunk linear": 0.4722222222222222, "boosted trees": 0.4722222222222222, "MLP": 0.4722222222222222}, "adversary_accuracy": 0.5, "extra": {"accuracy": 0.8125, "balanced accuracy": 0.8158223889931207, "TPR": 0.9487179487179487, "FPR": 0.3170731707317073}}, "test": {"utility": 0.8125, "fairness_gap": 0.01534526854219953, "attacker_accuracy": 0.6125, "intervals": {"utility": [0.7322567156080584, 0.8888889808621937], "fairness_gap": [0.0, 0.35552636833673745], "attacker_accuracy": [0.5149396887209609, 0.7144954885468178]}, "groups": [{"name": "0", "rows": 42, "utility": 0.8105882352941176, "tpr": 0.9411764705882353, "fpr": 0.32, "extra": {"positive rate": 0.5714285714285714}}, {"name": "1", "rows": 38, "utility": 0.8115942028985508, "tpr": 0.9565217391304348, "fpr": 0.3333333333333333, "extra": {"positive rate": 0.7105263157894737}}], "attackers": {"counting table": 0.6125, "linear": 0.6125, "shrunk linear": 0.6125, "boosted trees": 0.6125, "MLP": 0.6125}, "adversary_accuracy": 0.5, "extra": {"accuracy": 0.8125, "balanced accuracy": 0.8125, "TPR": 0.95, "FPR": 0.325}}, "releases": "a code of 1 \u00d7 4 levels", "threshold": 0.42847901582717896, "certificate": {"best_on_sample": 0.6125000000000003, "squared_weights": 0.012500000000000004}, "exhibits": []}');
INSERT INTO "trial_user_attributes" VALUES(17,4,'best_epoch','6');
INSERT INTO "trial_user_attributes" VALUES(18,5,'recipe','{"seed": 1943475519, "alpha": 0.7149072240536004, "beta": 0.17862165986360867, "lr": 0.040707265940909926, "adversary_lr": 0.004527262797186812, "adversary_steps": 1, "bottleneck": "none", "threshold": 0.43658600424513067}');
INSERT INTO "trial_user_attributes" VALUES(19,5,'baseline','false');
INSERT INTO "trial_user_attributes" VALUES(20,5,'result','{"validation": {"utility": 0.7439024390243902, "fairness_gap": 0.07107843137254899, "attacker_accuracy": 0.8003787878787879, "intervals": {"utility": [0.6707351883167145, 0.8157942279837918], "fairness_gap": [0.0, 0.4279303127608715], "attacker_accuracy": [0.7132240733339635, 0.8701222912991368]}, "groups": [{"name": "0", "rows": 44, "utility": 0.7291666666666666, "tpr": 1.0, "fpr": 0.5416666666666666, "extra": {"positive rate": 0.75}}, {"name": "1", "rows": 36, "utility": 0.7647058823529411, "tpr": 1.0, "fpr": 0.47058823529411764, "extra": {"positive rate": 0.75}}], "attackers": {"linear": 0.7976010101010101, "shrunk linear": 0.5400252525252525, "boosted trees": 0.6345959595959596, "MLP": 0.8003787878787879}, "adversary_accuracy": 0.5131578947368421, "extra": {"accuracy": 0.7375, "balanced accuracy": 0.7439024390243902, "TPR": 1.0, "FPR": 0.5121951219512195}}, "test": {"utility": 0.7875, "fairness_gap": 0.040000000000000036, "attacker_accuracy": 0.875, "intervals": {"utility": [0.7049896269278044, 0.8669123223736954], "fairness_gap": [0.0, 0.3904886111032959], "attacker_accuracy": [0.7977526353882055, 0.9366805461776162]}, "groups": [{"name": "0", "rows": 42, "utility": 0.7905882352941176, "tpr": 0.9411764705882353, "fpr": 0.36, "extra": {"positive rate": 0.5952380952380952}}, {"name": "1", "rows": 38, "utility": 0.7782608695652173, "tpr": 0.9565217391304348, "fpr": 0.4, "extra": {"positive rate": 0.7368421052631579}}], "attackers": {"linear": 0.7875000000000001, "shrunk linear": 0.675, "boosted trees": 0.7625, "MLP": 0.875}, "adversary_accuracy": 0.6625, "extra": {"accuracy": 0.7875, "balanced accuracy": 0.7875, "TPR": 0.95, "FPR": 0.375}}, "releases": "4 features", "threshold": 0.4365859925746918, "certificate": null, "exhibits": []}');
INSERT INTO "trial_user_attributes" VALUES(21,5,'best_epoch','6');
CREATE TABLE trial_values (
	trial_value_id INTEGER NOT NULL, 
	trial_id INTEGER NOT NULL, 
	objective INTEGER NOT NULL, 
	value FLOAT, 
	value_type VARCHAR(7) NOT NULL, 
	PRIMARY KEY (trial_value_id), 
	UNIQUE (trial_id, objective), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_values" VALUES(1,1,0,7.90181363352095100793e-01,'FINITE');
INSERT INTO "trial_values" VALUES(2,1,1,2.40196078431372556094e-01,'FINITE');
INSERT INTO "trial_values" VALUES(3,1,2,8.10353535353535381347e-01,'FINITE');
INSERT INTO "trial_values" VALUES(4,2,0,0.5,'FINITE');
INSERT INTO "trial_values" VALUES(5,2,1,0.0,'FINITE');
INSERT INTO "trial_values" VALUES(6,2,2,6.83207070707070762694e-01,'FINITE');
INSERT INTO "trial_values" VALUES(7,3,0,5.89743589743589757823e-01,'FINITE');
INSERT INTO "trial_values" VALUES(8,3,1,2.65789473684210519888e-01,'FINITE');
INSERT INTO "trial_values" VALUES(9,3,2,5.08585858585858696656e-01,'FINITE');
INSERT INTO "trial_values" VALUES(10,4,0,8.15822388993120650724e-01,'FINITE');
INSERT INTO "trial_values" VALUES(11,4,1,1.05263157894736836261e-01,'FINITE');
INSERT INTO "trial_values" VALUES(12,4,2,0.5,'FINITE');
INSERT INTO "trial_values" VALUES(13,5,0,7.43902439024390238486e-01,'FINITE');
INSERT INTO "trial_values" VALUES(14,5,1,7.10784313725489891311e-02,'FINITE');
INSERT INTO "trial_values" VALUES(15,5,2,8.00378787878787911758e-01,'FINITE');
CREATE TABLE trials (
	trial_id INTEGER NOT NULL, 
	number INTEGER, 
	study_id INTEGER, 
	state VARCHAR(8) NOT NULL, 
	datetime_start DATETIME, 
	datetime_complete DATETIME, 
	PRIMARY KEY (trial_id), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "trials" VALUES(1,0,1,'COMPLETE','2026-12-31 23:53:19.007037','2026-12-31 23:53:27.797954');
INSERT INTO "trials" VALUES(2,1,1,'COMPLETE','2026-12-31 23:53:19.221998','2026-12-31 23:53:37.157303');
INSERT INTO "trials" VALUES(3,2,1,'COMPLETE','2026-12-31 23:53:19.378125','2026-12-31 23:53:42.311423');
INSERT INTO "trials" VALUES(4,3,1,'COMPLETE','2026-12-31 23:53:19.532557','2026-12-31 23:53:48.040537');
INSERT INTO "trials" VALUES(5,4,1,'COMPLETE','2026-12-31 23:53:48.188295','2026-12-31 23:53:56.946152');
CREATE TABLE version_info (
	version_info_id INTEGER NOT NULL, 
	schema_version INTEGER, 
	library_version VARCHAR(256), 
	PRIMARY KEY (version_info_id), 
	CHECK (version_info_id=1)
);
INSERT INTO "version_info" VALUES(1,12,'5.1.0');
CREATE UNIQUE INDEX ix_studies_study_name ON studies (study_name);
CREATE INDEX ix_trials_study_id ON trials (study_id);
CREATE INDEX ix_fairfront_leases_trial_id ON fairfront_leases (trial_id);
COMMIT;
